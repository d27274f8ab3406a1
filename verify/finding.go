package verify

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
)

// Verdict sums up a check.
type Verdict string

// The verdicts.
const (
	Valid      Verdict = "valid"
	Failed     Verdict = "failed"
	Incomplete Verdict = "incomplete"
)

// Finding is one thing that a check has to say.
type Finding struct {
	// ID stays the same as the ledger grows, and changes if the damage does.
	ID      string `json:"id"`
	Kind    Kind   `json:"kind"`
	Message string `json:"message"`
	Advice  string `json:"advice,omitempty"`
	Seq     *int64 `json:"seq,omitempty"`
	Chain   string `json:"chain,omitempty"`
	Entry   *int64 `json:"entry,omitempty"`
	Object  string `json:"object,omitempty"`
	// Accepted is the verifier's own reason for letting this finding pass.
	Accepted string `json:"accepted,omitempty"`
}

// newFinding makes a finding whose id depends on its kind and identity alone.
func newFinding(kind Kind, identity any, format string, args ...any) Finding {
	id := sha256.Sum256(fmt.Appendf(nil, "%s %v", kind, identity))
	return Finding{ID: hex.EncodeToString(id[:12]), Kind: kind, Message: fmt.Sprintf(format, args...), Advice: advice[kind]}
}

// facts is an identity of several parts.
func facts(parts ...any) []any { return parts }

func (f Finding) at(entry int64, object string) Finding {
	f.Entry, f.Object = &entry, object
	return f
}

func (f Finding) withSeq(seq int64) Finding {
	f.Seq = &seq
	return f
}

// Outcome is the part that every result has.
type Outcome struct {
	Verdict Verdict `json:"verdict"`
	// Findings fail the evidence, unless they are accepted.
	Findings []Finding `json:"findings"`
	// Unchecked has what could not be checked, and makes the verdict incomplete.
	Unchecked []Finding `json:"unchecked"`
	// Notes change no verdict.
	Notes []Finding `json:"notes"`
}

func (o *Outcome) fail(f Finding)    { o.Findings = append(o.Findings, f) }
func (o *Outcome) unknown(f Finding) { o.Unchecked = append(o.Unchecked, f) }

func (o *Outcome) note(f Finding) {
	f.Advice = ""
	o.Notes = append(o.Notes, f)
}

func (o *Outcome) merge(other *Outcome) {
	o.Findings = append(o.Findings, other.Findings...)
	o.Unchecked = append(o.Unchecked, other.Unchecked...)
	o.Notes = append(o.Notes, other.Notes...)
}

// unreachable records that the store, or the machine, let a check down.
func (o *Outcome) unreachable(err error) {
	o.unknown(newFinding(KindUnreachable, err, "%v", err))
}

// decide drops repeats, marks what is accepted, and sets the verdict.
func (o *Outcome) decide(accept map[string]string) {
	settle := func(list []Finding) (settled []Finding, open bool) {
		settled, seen := []Finding{}, map[string]bool{}
		for _, f := range list {
			if !seen[f.ID] {
				// These two stand for any amount of evidence, and for what is yet to come.
				if f.Kind != KindUnreachable && f.Kind != KindOutdatedTrust {
					f.Accepted = accept[f.ID]
				}
				seen[f.ID], open, settled = true, open || f.Accepted == "", append(settled, f)
			}
		}
		return settled, open
	}
	var failed, incomplete bool
	o.Findings, failed = settle(o.Findings)
	o.Unchecked, incomplete = settle(o.Unchecked)
	o.Notes, _ = settle(o.Notes)
	switch {
	case failed:
		o.Verdict = Failed
	case incomplete:
		o.Verdict = Incomplete
	default:
		o.Verdict = Valid
	}
}
