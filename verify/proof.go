package verify

import (
	"errors"
	"io"
	"time"

	"github.com/holdfast-audit/holdfast/anchor"
	"github.com/holdfast-audit/holdfast/chain"
	"github.com/holdfast-audit/holdfast/internal/format"
	"github.com/holdfast-audit/holdfast/internal/input"
)

// Scope says how far a proof was checked.
type Scope string

const (
	// ScopeProof shows that the proof has all of the run's records from each batch it cites.
	ScopeProof Scope = "proof"
	// ScopeArchive shows also that no other batch of the archive holds the run.
	ScopeArchive Scope = "archive"
)

// ProofReport is the verdict on a proof.
type ProofReport struct {
	Outcome
	Scope Scope `json:"scope"`
	// Run is empty for a receipt, which has segments and no records.
	Run     string `json:"run,omitempty"`
	Records int    `json:"records"`
	Chains  int    `json:"chains"`
	// Anchors has the entries that vouch for the records or, in a receipt, the segments.
	Anchors     []Anchoring `json:"anchors"`
	Independent bool        `json:"independent"`
	Trust       chain.Hash  `json:"trust"`
}

// Anchoring says who signed some segments, who stamped that, and when.
type Anchoring struct {
	Entry int64      `json:"entry"`
	Key   chain.Hash `json:"key"`
	// Time is when they provably existed.
	Time        time.Time      `json:"time,omitzero"`
	Stamps      []anchor.Stamp `json:"stamps"`
	FinalHashes []chain.Hash   `json:"finalHashes"`
}

// Proof checks a proof with nothing but the trust. The error is r's, or one of the trust.
func Proof(r io.Reader, trust *anchor.Trust, settings Settings) (*ProofReport, error) {
	c, err := readProof(r, trust, settings)
	if err != nil {
		return nil, err
	}
	return c.finish(), nil
}

func readProof(r io.Reader, trust *anchor.Trust, settings Settings) (*proofCheck, error) {
	var proof *format.Proof
	text, err := input.Decode(r)
	if err == nil {
		defer text.Close()
		proof, err = format.ReadProof(text)
	}
	c, openErr := newProofCheck(proof, trust, settings)
	switch {
	case openErr != nil:
		return nil, openErr
	case errors.Is(err, format.ErrNewerProof):
		c.unknown(newFinding(KindNewerFormat, nil, "%v", err))
	case errors.Is(err, format.ErrDamaged) || errors.Is(err, input.ErrCorrupt):
		f := newFinding(KindBadProof, err, "the file is %v", err)
		if invalid, ok := errors.AsType[*chain.Error](err); ok {
			f.Seq = invalid.Seq
		}
		c.fail(f)
	case err != nil:
		return nil, err
	default:
		c.check()
	}
	return c, nil
}

// finish checks the continuity, describes the proof and gives the verdict.
func (c *proofCheck) finish() *ProofReport {
	for _, f := range c.uncovered {
		f.Advice = "check the proof against the archive, or ask for one that is made with this trust file"
		c.unknown(f)
	}
	if c.sound {
		if len(c.Proof.Records) > 0 {
			c.checkContinuity()
		}
		c.describe()
	}
	c.decide(c.view.settings.Accept)
	return c.ProofReport
}

func (c *proofCheck) describe() {
	c.ProofReport.Run, c.ProofReport.Records, c.Independent = c.Proof.Run, len(c.Proof.Records), true
	events := false
	for i, s := range c.Segments {
		if s.Holds == nil && len(c.Proof.Records) > 0 {
			continue
		}
		e := c.view.sites[i].entry
		if n := len(c.Anchors); n == 0 || c.Anchors[n-1].Entry != e.Index {
			c.Anchors = append(c.Anchors, Anchoring{Entry: e.Index, Key: c.anchors[e].Key, Time: e.proved, Stamps: c.anchors[e].Stamps})
		}
		last := &c.Anchors[len(c.Anchors)-1]
		last.FinalHashes = append(last.FinalHashes, c.view.spans[i].FinalHash)
		c.Independent, events = c.Independent && e.independent, events || c.view.sites[i].events
	}
	if !c.Independent && len(c.uncovered) == 0 {
		c.note(localAuthorityNote("these anchors rest"))
	}
	if events {
		c.note(eventChainNote("this chain"))
	}
}
