package verify

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/holdfast-audit/holdfast/anchor"
	"github.com/holdfast-audit/holdfast/chain"
	"github.com/holdfast-audit/holdfast/internal/format"
)

// proofCheck holds a proof as a view of its own: an archive of which only some
// entries and segments are known. Span i of the view is segment i of the proof.
type proofCheck struct {
	*format.Proof
	*ProofReport
	view    *Archive
	anchors map[*entry]*anchor.Anchor
	// uncovered has the entries that rest on a compromised authority.
	uncovered []Finding
	// sound says that all but the continuity has been checked, and is in order.
	sound bool
}

func newProofCheck(proof *format.Proof, trust *anchor.Trust, settings Settings) (*proofCheck, error) {
	view, err := Open(nil, trust, settings)
	if err != nil {
		return nil, err
	}
	report := &ProofReport{Scope: ScopeProof, Anchors: []Anchoring{}, Trust: trust.Fingerprint()}
	return &proofCheck{Proof: proof, ProofReport: report, view: view, anchors: map[*entry]*anchor.Anchor{}}, nil
}

func (c *proofCheck) check() {
	err := c.checkEntries()
	if c.merge(&c.view.lasting); err == nil && len(c.anchors) < len(c.Entries) {
		return // the view has said what is wrong with them
	}
	for _, step := range []func() error{c.checkSegments, c.checkRun} {
		if err == nil {
			err = step()
		}
	}
	if c.sound = err == nil; !c.sound {
		c.fail(newFinding(KindBadProof, err, "%v", err))
	}
}

func (c *proofCheck) checkEntries() error {
	for i, e := range c.Entries {
		text, err := e.Marshal()
		if err != nil {
			return err
		}
		if e.Index < 0 || i > 0 && e.Index <= c.Entries[i-1].Index {
			return errors.New("its entries are out of order")
		}
		slot := c.view.reader.Check(e.Index, text)
		statement, _ := c.view.judge(slot)
		if c.view.add(slot); statement != nil {
			c.anchors[c.view.entries[i]] = statement
		}
	}
	c.uncovered = c.view.proveByCover(&c.Outcome)
	return nil
}

func compareLeaves(a, b format.ProofLeaf) int {
	return cmp.Or(cmp.Compare(a.Entry, b.Entry), cmp.Compare(a.Position, b.Position))
}

func (c *proofCheck) checkSegments() error {
	for i, s := range c.Segments {
		var leaf format.SegmentLeaf
		e := c.view.entryAt(s.Entry)
		if e == nil || e.batch == nil || !s.In(e.batch.Segments) || leaf.Parse(s.Leaf) != nil {
			return fmt.Errorf("segment %d of entry %d is not one that the entry anchors", s.Position+1, s.Entry)
		}
		if i > 0 && compareLeaves(c.Segments[i-1].ProofLeaf, s.ProofLeaf) >= 0 {
			return errors.New("its segments are out of order")
		}
		c.view.spans, c.view.sites = append(c.view.spans, leaf.Span), append(c.view.sites, siteOf(e, int(s.Position), &leaf))
	}
	return nil
}

// checkRun holds the records against the run leaf of every batch.
func (c *proofCheck) checkRun() error {
	records := c.Proof.Records
	if len(records) == 0 {
		if c.Proof.Run != "" || len(c.Runs) > 0 || slices.ContainsFunc(c.Segments, func(s format.ProofSegment) bool { return s.Holds != nil || s.Withheld != nil || s.Expired }) {
			return errors.New("its records are missing")
		}
		return nil
	}
	id := records[0].RunID
	if c.Proof.Run != string([]rune(id)) {
		return fmt.Errorf("it claims run %q, and its records are of run %q", c.Proof.Run, id)
	}
	parts, used := map[int64][]format.Part{}, make([]bool, len(records))
	expired := map[int64]bool{}
	for i, s := range c.Segments {
		part, err := c.partOf(i, used)
		if err != nil {
			return err
		}
		if part.Records > 0 {
			parts[s.Entry] = append(parts[s.Entry], part)
		}
		expired[s.Entry] = expired[s.Entry] || s.Expired
	}
	if i := slices.Index(used, false); i >= 0 {
		return fmt.Errorf("record number %d, with seq %d, is in none of its segments", i+1, records[i].Seq)
	}
	leaves := map[int64][]format.ProofLeaf{}
	for _, l := range c.Runs {
		leaves[l.Entry] = append(leaves[l.Entry], l)
	}
	for _, e := range c.view.entries {
		switch b := e.batch; {
		case b == nil:
		case expired[e.Index] && (parts[e.Index] != nil || !c.view.expired(e, c.view.settings.Now())):
			return fmt.Errorf("it leaves out records of entry %d, whose pack has not expired", e.Index)
		case expired[e.Index]:
			c.unknown(expiredPart(e))
		case !format.CheckRun(leaves[e.Index], b.Runs, b.nonce, id, parts[e.Index]):
			return fmt.Errorf("its records are not those that entry %d anchors for the run: one was dropped, added, altered or moved", e.Index)
		default:
			delete(leaves, e.Index)
		}
	}
	if len(leaves) > 0 {
		return errors.New("it has run leaves of no batch")
	}
	return nil
}

func expiredPart(e *entry) Finding {
	return newFinding(KindExpired, e.Head, "the proof lacks the run's records in entry %d, whose pack has expired", e.Index).at(e.Index, "")
}

// partOf returns what a segment claims to have of the run, and marks those records.
func (c *proofCheck) partOf(span int, used []bool) (format.Part, error) {
	s, records := &c.Segments[span], c.Proof.Records
	part := format.Part{Segment: s.Position}
	if s.Withheld != nil {
		if s.Holds != nil || s.Withheld.Records < 1 || !c.OneChain {
			return part, fmt.Errorf("it withholds records of entry %d for no reason", s.Entry)
		}
		return format.Part{Segment: s.Position, Records: s.Withheld.Records, Digest: s.Withheld.Digest}, nil
	}
	var digest chain.RunDigest
	next := 0
	for _, stretch := range s.Holds {
		if stretch[0] < next || stretch[1] < stretch[0] || stretch[1] >= len(records) || int64(stretch[1]-stretch[0]) >= c.view.spans[span].Count-part.Records {
			return part, fmt.Errorf("it does not have the records that it cites from entry %d: one was dropped or moved", s.Entry)
		}
		for next = stretch[0]; next <= stretch[1]; next++ {
			digest.Add(records[next].Seq, records[next].Hash)
			used[next], part.Records = true, part.Records+1
		}
	}
	part.Digest = digest.Sum()
	return part, nil
}
