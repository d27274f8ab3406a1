# Turns the events of `go test -json` into what `go test` prints, plus the
# output of skipped tests.
def id: "\(.Package) \(.Test)";

(map(select(.Test and (.Action == "pass")) | {key: id, value: true}) | from_entries) as $passed
| (.[] | select(.Output and (.Action == "build-output" or (.Test and ($passed[id] | not))))
   | .Output | select(test("^=== (RUN|PAUSE|CONT|NAME)") | not)),
  (.[] | select(.Action == "output" and (.Test | not)) | .Output | select(. != "PASS\n"))
