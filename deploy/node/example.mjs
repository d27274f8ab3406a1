// node example.mjs URL SPOOL [SEGMENT.json...]
import { readFileSync } from "node:fs";
import { ship } from "./shipper.mjs";

const [url, spool, ...files] = process.argv.slice(2);

// In an agent this is what auditExport() returned. Here each drain replays one file.
const audit = {
  /** @returns {{records: unknown[]}} */
  drain() {
    const file = files.shift();
    return file ? JSON.parse(readFileSync(file, "utf8")) : { records: [] };
  },
};

const shipper = ship({ audit, spool, url, token: process.env.HOLDFAST_WRITE_TOKEN });

for (const signal of ["SIGTERM", "SIGINT"]) {
  process.once(signal, async () => {
    // Let the agent finish its runs first: what it records after close is not drained.
    await shipper.close();
    process.exit(0);
  });
}
console.log("shipping");
