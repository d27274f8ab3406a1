package chain

import "errors"

// A Result is the verdict on one file, as agentfootprint's verifier gives it.
type Result struct {
	Valid          bool   `json:"valid"`
	RecordsChecked int64  `json:"recordsChecked"`
	BrokenAt       *int64 `json:"brokenAt,omitempty"`
	Reason         string `json:"reason,omitempty"`
}

// A Checker folds what [Read] yields for one file into a [Result]. Each segment
// of an array must continue the one before it; those of JSON Lines need not.
// The zero value is ready for use.
type Checker struct {
	last    Span
	checked int64
	started bool
	failure *Result
}

// Add takes the next segment or error. The first failure decides the verdict.
func (c *Checker) Add(s *Segment, err error) {
	if c.failure != nil {
		return
	}
	var refusal *Error
	if errors.As(err, &refusal) {
		s = refusal.claim
	}
	if s != nil && s.follows {
		if gap := c.continues(s); gap != nil {
			gap.Line = s.Line
			refusal, err = gap, gap
		}
	}
	if err == nil {
		c.last, c.started = s.Span, true
		c.checked += s.Count
		return
	}
	c.failure = &Result{RecordsChecked: c.checked, Reason: err.Error()}
	if refusal != nil {
		c.failure.RecordsChecked += refusal.RecordsChecked
		c.failure.BrokenAt = refusal.Seq
	}
}

func (c *Checker) continues(s *Segment) *Error {
	const hint = "; is a segment of the array missing, repeated or out of order?"
	switch {
	case s.ChainHead != c.last.FinalHash:
		return brokenAt(s.FirstSeq, 0, "chainHead is not the finalHash of the segment before"+hint)
	case s.FirstSeq != c.last.FirstSeq+c.last.Count:
		return brokenAt(s.FirstSeq, 0, "firstSeq does not continue the segment before"+hint)
	}
	return nil
}

// Result returns the verdict so far. No segment at all is not valid.
func (c *Checker) Result() Result {
	switch {
	case c.failure != nil:
		return *c.failure
	case !c.started:
		return Result{Reason: noBundle}
	}
	return Result{Valid: true, RecordsChecked: c.checked}
}
