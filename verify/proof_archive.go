package verify

import (
	"context"
	"errors"
	"io"
	"slices"

	"github.com/holdfast-audit/holdfast/anchor"
	"github.com/holdfast-audit/holdfast/chain"
)

// Proof checks a proof as [Proof] does, and also that the archive has its
// entries and that no other batch holds its run. Of the options it takes the
// earlier heads, since a cut tail could hide such a batch.
func (a *Archive) Proof(ctx context.Context, r io.Reader, o Options) (*ProofReport, error) {
	c, err := readProof(r, a.reader.Trust, a.settings)
	if err != nil {
		return nil, err
	}
	if c.Scope = ScopeArchive; !c.sound {
		return c.finish(), nil
	}
	s := Selection{Chain: AllChains}
	if len(c.Proof.Records) > 0 {
		s.Run = c.Proof.Records[0].RunID
	}
	heads := a.earlierHeads(ctx, &c.Outcome, o)
	sel, err := a.choose(ctx, &c.Outcome, s)
	if err == nil || errors.Is(err, ErrNoMatch) {
		a.holdAgainst(&c.Outcome, heads, sel.whole)
		err = a.holdProof(ctx, c, sel)
	}
	if err != nil {
		c.unreachable(err)
	}
	return c.finish(), nil
}

func (a *Archive) earlierHeads(ctx context.Context, out *Outcome, o Options) []anchor.Head {
	return slices.Concat(o.Heads, a.recall(ctx, out, o.State, verifierRole).heads)
}

// holdProof holds a sound proof against the archive.
func (a *Archive) holdProof(ctx context.Context, c *proofCheck, sel *selected) error {
	if !a.hasEntriesOf(c, sel.whole) || len(c.Proof.Records) == 0 {
		return nil
	}
	// Each segment of the proof is in the archive now, unless its manifest is lost.
	own, has := map[int32]bool{}, map[[16]byte]bool{}
	var disclosed []int
	for i, s := range c.Segments {
		if b := a.entryAt(s.Entry).batch; b.listed && s.Holds != nil {
			span := b.firstSpan + int(s.Position)
			disclosed, own[sel.chainOf[span]], has[c.view.sites[i].id] = append(disclosed, span), true, true
		}
	}
	var lacking []int
	others := map[int32]bool{}
	for _, span := range sel.withRun {
		switch i := sel.chainOf[span]; {
		case has[a.sites[span].id]:
		case c.OneChain && !own[i] && a.rooted(sel.groups.Chains[i]):
			others[i] = true
		default:
			lacking = append(lacking, span)
		}
	}
	if len(others) > 0 {
		c.note(newFinding(KindRivalRun, "others", "the archive has a run of the same id in %s", plural(len(others), "other chain", "other chains")))
	}
	if err := a.checkLacking(ctx, c, lacking); err != nil {
		return err
	}
	return a.checkAround(ctx, c, sel, disclosed)
}

// hasEntriesOf reports whether the ledger has each of the proof's entries, and
// gives them the times that the whole ledger proves.
func (a *Archive) hasEntriesOf(c *proofCheck, whole bool) bool {
	all := true
	for _, cited := range c.view.entries {
		e := a.entryAt(cited.Index)
		if e != nil && e.Head == cited.Head && e.kind != "" {
			cited.proved, cited.independent = e.proved, e.independent
			continue
		}
		if all = false; whole {
			f := newFinding(KindForkedLedger, cited.Head, "the archive does not have entry %d as the proof has it", cited.Index)
			c.fail(f.at(cited.Index, ""))
		}
	}
	if all {
		c.uncovered = nil // the archive's own findings cover that
	}
	return all
}

// checkLacking looks at the segments that hold the run and are not in the
// proof. They may only repeat its records, as a snapshot does.
func (a *Archive) checkLacking(ctx context.Context, c *proofCheck, lacking []int) error {
	var gone Outcome
	readable, err := a.keepReadable(ctx, &gone, lacking)
	if err != nil {
		return err
	}
	has := map[chain.Hash]bool{}
	for _, r := range c.Proof.Records {
		has[r.Hash] = true
	}
	missing := func(span int) Finding {
		e := a.sites[span].entry
		return newFinding(KindMissingRecords, e.Head, "%s has records of the run that the proof lacks", a.describe(span)).at(e.Index, "")
	}
	for _, span := range lacking {
		if _, ok := slices.BinarySearch(readable, span); ok {
			continue
		}
		switch e := a.sites[span].entry; {
		case a.gone(e):
			c.unknown(expiredPart(e))
		case e.batch.pack.cold:
			a.checkPacksExist(&c.Outcome, []*entry{e})
		default:
			c.fail(missing(span))
		}
	}
	var found []Finding
	err = a.readSpans(ctx, &c.Outcome, readable, chain.Options{Text: true}, func(span int, s *chain.Segment) error {
		for r, err := range s.Records() {
			if err != nil {
				return err
			}
			if r.RunID == c.Proof.Records[0].RunID && !has[r.Hash] {
				found = append(found, missing(span).withSeq(r.Seq))
				break
			}
		}
		return nil
	})
	slices.SortStableFunc(found, func(x, y Finding) int { return int(*x.Entry - *y.Entry) })
	c.Findings = append(c.Findings, found...)
	return err
}

// checkAround reports the forks that the archive has across a run, and a gap
// that took its start.
func (a *Archive) checkAround(ctx context.Context, c *proofCheck, sel *selected, disclosed []int) error {
	links, err := a.linkSome(ctx, &c.Outcome, a.across(sel, disclosed, nil))
	if err != nil {
		return err
	}
	for _, k := range links.Forks {
		c.fail(forkFinding(links, k, a.describe))
	}
	first := c.Proof.Records[0]
	for _, g := range sel.groups.Gaps {
		ours := slices.ContainsFunc(disclosed, func(span int) bool { return int(sel.chainOf[span]) == g.Chain })
		if ours && sel.whole && (first.Seq < g.Seq || first.EventType != "audit.genesis") {
			c.fail(gapFinding(sel.groups, g, a.describe(g.Span)))
		}
	}
	return nil
}
