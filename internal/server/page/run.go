package page

import (
	"encoding/json"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/holdfast-audit/holdfast/chain"
	"github.com/holdfast-audit/holdfast/internal/printable"
	"github.com/holdfast-audit/holdfast/verify"
)

// What is cut off here is in the proof.
const (
	maxFields = 40
	maxValue  = 2000
	maxRecord = 16 << 10
)

// An event is a record as a person reads it.
type event struct {
	Seq        int64
	Time       string
	Type, Text string
	Fields     []field
	More       int
}

type field struct{ Name, Value string }

// Run shows some of a run's records.
func Run(result *verify.Exported, records []json.RawMessage, w Window) View {
	var events []event
	for _, text := range records {
		events = append(events, readEvent(text))
	}
	run := url.Values{"run": {w.Query.Get("run")}, "chain": {w.Query.Get("chain")}}
	return View{"run", map[string]any{
		"ID": w.Query.Get("run"), "Verdict": result.Verdict, "Findings": newFindings(&result.Outcome, findingsShown),
		"Events": events, "Proof": "v1/proof" + link(run), "Pager": w.pager(len(events), int(result.Records)),
	}}
}

func readEvent(text json.RawMessage) event {
	r, _ := chain.ParseRecord(text) // the export has checked it
	e := event{Seq: r.Seq, Type: clip(r.EventType, 200), Text: printable.Line(clip(string(text), maxRecord))}
	if r.Time > 0 && r.Time < 1<<47 {
		e.Time = time.UnixMilli(int64(r.Time)).UTC().Format("2 Jan 2006, 15:04:05.000")
	}
	// Maps, since a struct would match names in any case.
	var record, members map[string]json.RawMessage
	_ = json.Unmarshal(text, &record)
	if payload := record["payload"]; payload != nil && json.Unmarshal(payload, &members) != nil {
		members = map[string]json.RawMessage{"payload": payload}
	}
	sorted := slices.Sorted(maps.Keys(members))
	for _, name := range sorted[:min(len(sorted), maxFields)] {
		e.Fields = append(e.Fields, field{printable.Line(clip(name, 200)), readValue(members[name])})
	}
	e.More = len(sorted) - len(e.Fields)
	return e
}

// readValue gives a string its own lines, and anything else as JSON.
func readValue(value json.RawMessage) string {
	text := string(value)
	_ = json.Unmarshal(value, &text) // it stays as it is unless it is a string
	lines := strings.Split(clip(text, maxValue), "\n")
	for i, line := range lines {
		lines[i] = printable.Line(line)
	}
	return strings.Join(lines, "\n")
}
