package anchor_test

import (
	"encoding/json"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/holdfast-audit/holdfast/anchor"
)

// The signature and tokens of one entry are checked against the trust file.
func ExampleChecker() {
	must := func(err error) {
		if err != nil {
			log.Fatal(err)
		}
	}
	text, err := os.ReadFile("../testdata/format1/trust.json")
	must(err)
	trust, err := anchor.ParseTrust(text)
	must(err)
	checker, err := anchor.NewChecker(trust, func() time.Time { return time.Date(2037, 1, 1, 0, 0, 0, 0, time.UTC) })
	must(err)

	var envelope anchor.Envelope
	text, err = os.ReadFile("../testdata/format1/archive/ledger/000/000/000/001.json")
	must(err)
	must(json.Unmarshal(text, &envelope))
	checked, err := checker.Check(&envelope)
	must(err)
	fmt.Println(checked.Kind, checked.Batch.Segments.Size, checked.Time.Format(time.RFC3339))
	// Output: batch 2 2027-01-02T10:39:18Z
}
