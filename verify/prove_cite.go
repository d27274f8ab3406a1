package verify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/holdfast-audit/holdfast/anchor"
	"github.com/holdfast-audit/holdfast/chain"
	"github.com/holdfast-audit/holdfast/internal/format"
	"github.com/holdfast-audit/holdfast/internal/parallel"
)

// across returns the spans given and those that lie between them in their
// chains, ascending. Where a reader must tell chains apart, it takes each back
// to its start: nothing else shows that two stretches are not one with a gap.
func (a *Archive) across(sel *selected, disclosed, withheld []int) []int {
	type reach struct{ from, to int64 }
	reaches, chosen, have := map[int32]reach{}, slices.Concat(disclosed, withheld), map[chain.Span]bool{}
	rooted := 0
	for _, span := range chosen {
		s, i := a.spans[span], sel.chainOf[span]
		r, known := reaches[i]
		if !known {
			if r.from = s.FirstSeq; a.rooted(sel.groups.Chains[i]) {
				rooted++
			}
		}
		reaches[i], have[s] = reach{min(r.from, s.FirstSeq), max(r.to, s.FirstSeq+s.Count)}, true
	}
	for i, r := range reaches {
		c := sel.groups.Chains[i]
		if len(reaches) > 1 && (rooted > 1 || !a.rooted(c)) {
			r.from = 0
		}
		for _, p := range c.Pieces {
			s := a.spans[p.Span]
			if s.Count > 0 && s.FirstSeq < r.to && s.FirstSeq+s.Count > r.from && !have[s] && a.sites[p.Span].entry.believed() {
				chosen, have[s] = append(chosen, p.Span), true
			}
		}
	}
	slices.SortFunc(chosen, a.inLedgerOrder)
	return chosen
}

// inLedgerOrder compares spans. The view has them in the order that their manifests were read.
func (a *Archive) inLedgerOrder(x, y int) int {
	return cmp.Or(cmp.Compare(a.sites[x].entry.Index, a.sites[y].entry.Index), cmp.Compare(x, y))
}

// cite adds to a proof the leaves of these spans, in order, with their entries.
// It also adds the rotations, so that an old trust file is told from a forgery,
// and the entries up to the token that covers a compromised one.
func (a *Archive) cite(ctx context.Context, proof *format.Proof, spans []int) error {
	positions := map[*entry][]int{}
	for _, span := range spans {
		at := a.sites[span]
		positions[at.entry] = append(positions[at.entry], int(at.position))
	}
	var entries []*entry
	var uncovered *entry
	for _, e := range a.entries {
		wanted := positions[e] != nil || e.kind == anchor.KindRotate && len(spans) > 0
		if (wanted || uncovered != nil) && e.kind != "" {
			entries = append(entries, e)
			if e.covered && e.believed() {
				uncovered = e
			} else if uncovered != nil && e.believed() && e.seen >= uncovered.Index {
				uncovered = nil
			}
		}
	}
	type citation struct {
		entry          *format.Entry
		segments, runs []format.ProofLeaf
		err            error
	}
	read := func(e *entry) (c citation) {
		slot, err := a.reader.Read(ctx, e.Index)
		if err == nil && slot.Head != e.Head {
			err = errors.New("it has changed since it was verified")
		}
		if err != nil {
			return citation{err: fmt.Errorf("reading entry %d: %w", e.Index, err)}
		}
		if c.entry = slot.Entry; e.batch == nil {
			return c
		}
		m, err := a.manifestOf(ctx, e)
		if c.err = err; err == nil {
			if c.segments = m.ProveSegments(e.Index, positions[e]); proof.Run != "" {
				c.runs = m.ProveRun(e.Index, proof.Run)
			}
		}
		return c
	}
	for c := range parallel.Map(slices.Values(entries), packsAtOnce, read, nil) {
		if c.err != nil {
			return c.err
		}
		proof.Entries, proof.Runs = append(proof.Entries, c.entry), append(proof.Runs, c.runs...)
		for _, leaf := range c.segments {
			proof.Segments = append(proof.Segments, format.ProofSegment{ProofLeaf: leaf})
		}
	}
	return nil
}
