package recorder_test

import (
	"encoding/json"
	"fmt"
	"log"

	"github.com/holdfast-audit/holdfast/chain/recorder"
)

func Example() {
	rec := recorder.New(recorder.Options{
		Agent:    "loan-officer",
		Versions: map[string]string{"app": "2.4.0"},
		Shapes: map[string]recorder.Fields{
			"loan.decided": {"verdict": recorder.Enum("approve", "refuse"), "amount": recorder.Number},
		},
		Redact: recorder.Redaction{Keys: []string{"ssn"}},
	})
	rec.Record(recorder.Event{Type: "loan.decided", RunID: "run-1", Payload: map[string]any{
		"verdict": "approve", "amount": 5000, "note": "lives with her sister", "ssn": "000-00-0000",
	}})
	bundle, err := rec.Drain()
	if err != nil {
		log.Fatal(err)
	}

	var parsed struct {
		Records []struct{ Payload json.RawMessage }
	}
	if err := json.Unmarshal(bundle, &parsed); err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s\n", parsed.Records[1].Payload)
	// Output: {"amount":5000,"note":"[21 chars]","ssn":"[REDACTED]","verdict":"approve"}
}
