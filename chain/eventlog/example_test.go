package eventlog_test

import (
	"fmt"
	"log"
	"strings"

	"github.com/holdfast-audit/holdfast/chain"
	"github.com/holdfast-audit/holdfast/chain/eventlog"
)

func Example() {
	file := strings.NewReader(`{"time":"2026-11-03T09:00:00Z","kind":"tool_call","session_id":"s1","tool":"search"}
{"time":"2026-11-03T09:00:01Z","kind":"mod`)

	options := eventlog.Options{Waiting: func(line int) { fmt.Println("line", line, "waits") }}
	for bundle, err := range eventlog.Bundles(file, options) {
		if err != nil {
			log.Fatal(err)
		}
		segment, err := chain.Parse(bundle, chain.Options{Runs: true})
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(segment.Count, "records in run", segment.Runs[0].ID)
	}
	// Output:
	// line 2 waits
	// 2 records in run s1
}
