package verify

import (
	"cmp"
	"slices"

	"github.com/holdfast-audit/holdfast/chain"
)

// checkContinuity follows the proof's segment leaves across the run.
func (c *proofCheck) checkContinuity() {
	v := c.view
	links, _ := chain.Link(v.spans, noHashes) // only a loader fails
	chainOf := chainIndexes(links, len(v.spans))
	for _, g := range unexplainedGaps(links) {
		if f := gapFinding(links, g, v.describe(g.Span)); !g.Unsure {
			c.fail(f)
		} else if c.Scope == ScopeProof {
			f.Advice = "check the proof against the archive, where overlapping segments can be compared"
			c.unknown(f)
		}
	}
	// The archive's forks have been reported, and more exactly.
	if c.Scope == ScopeProof {
		for _, k := range links.Forks {
			c.fail(forkFinding(links, k, v.describe))
		}
	}

	records := c.Proof.Records
	owner, disclosed := make([]int32, len(records)), map[int32]bool{}
	for i, s := range c.Segments {
		for _, stretch := range s.Holds {
			for k := stretch[0]; k <= stretch[1]; k++ {
				owner[k], disclosed[chainOf[i]] = chainOf[i], true
			}
		}
	}
	for i, s := range c.Segments {
		if s.Withheld != nil && disclosed[chainOf[i]] {
			c.fail(newFinding(KindBadProof, s.Entry, "it withholds records of the run's own chain, in entry %d", s.Entry))
		}
	}
	c.checkOrder(owner, len(links.Forks) > 0)

	if c.Chains = len(disclosed); c.Chains > 1 && len(links.Gaps) == 0 {
		c.note(newFinding(KindRivalRun, nil, "the records are from %d separate chains, one after another, which share only the run id", c.Chains))
	}
	if c.OneChain && c.Chains > 1 {
		c.fail(newFinding(KindBadProof, "one", "it claims to be for one chain, and has records of %d", c.Chains))
	} else if c.OneChain {
		c.note(newFinding(KindRivalRun, "one", "this proof is for one chain, and leaves out runs of the same id in others"))
	}
	if records[0].EventType != "audit.genesis" {
		c.note(newFinding(KindScope, "start", "the run's first record here, seq %d, is not its genesis, so its start is not in this proof", records[0].Seq))
	}
	if links.Uncompared > 0 && c.Scope == ScopeProof {
		c.note(overlapNote(links.Uncompared))
	}
}

// unexplainedGaps leaves out the place where a proof's leaves begin. If there
// are several chains, an honest proof takes each back to its start; so only
// where none has its start can the lowest be that place.
func unexplainedGaps(links *chain.Links) []chain.Gap {
	gaps := slices.Clone(links.Gaps)
	slices.SortStableFunc(gaps, func(a, b chain.Gap) int { return cmp.Compare(a.Seq, b.Seq) })
	if len(gaps) == len(links.Chains) {
		return gaps[1:]
	}
	return gaps
}

func compareRecords(a, b chain.Record) int {
	return cmp.Or(cmp.Compare(a.Seq, b.Seq), slices.Compare(a.Hash[:], b.Hash[:]))
}

// checkOrder requires the records to come chain by chain, ascending, and once each.
func (c *proofCheck) checkOrder(owner []int32, forkKnown bool) {
	records, ended := c.Proof.Records, map[int32]bool{}
	for i := 1; i < len(records); i++ {
		before, r := records[i-1], records[i]
		switch sameChain := owner[i] == owner[i-1]; {
		case ended[owner[i]] || sameChain && compareRecords(before, r) >= 0:
			c.fail(newFinding(KindBadProof, r.Hash, "its records are out of order at seq %d", r.Seq).withSeq(r.Seq))
			return
		case !sameChain:
			ended[owner[i-1]] = true
		case before.Seq == r.Seq && !forkKnown:
			forkKnown = true
			c.fail(newFinding(KindFork, facts(r.Seq, []chain.Hash{before.Hash, r.Hash}), "the run has two different records at seq %d", r.Seq).withSeq(r.Seq))
		}
	}
}
