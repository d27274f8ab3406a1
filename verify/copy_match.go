package verify

import (
	"context"
	"errors"
	"slices"
	"sort"

	"github.com/holdfast-audit/holdfast/chain"
)

// earlier reports whether a span was anchored before another, or that one is -1.
func (d *dispute) earlier(span, than int) bool {
	return than < 0 || d.archive.sites[span].entry.proved.Before(d.archive.sites[than].entry.proved)
}

// matchEnding settles a copy from the leaves alone: a span that ends in the
// same hash has the same records. It reports whether one is the same bundle.
func (d *dispute) matchEnding(c *copied, candidates []int) (exact bool) {
	for _, span := range candidates {
		s, same := &d.archive.spans[span], d.archive.sites[span].id == [16]byte(c.ID[:])
		exact = exact || same
		// An empty bundle has nothing but its header to prove.
		covers := c.Count > 0 && s.FirstSeq <= c.FirstSeq && s.FirstSeq+s.Count == c.FirstSeq+c.Count
		if (same || covers) && d.earlier(span, c.ending) {
			c.ending = span
		}
	}
	return exact
}

// reaching is a believed span of a chain, and how far it and those before it go.
type reaching struct {
	span int
	end  int64
}

// stored returns the believed spans of a chain that have any seq in a range.
func (d *dispute) stored(own int32, from, to int64) (spans []int) {
	a := d.archive
	list, known := d.believed[own]
	if !known {
		var end int64
		for _, p := range d.groups.Chains[own].Pieces {
			if p.Span < len(a.spans) && a.spans[p.Span].Count > 0 && a.sites[p.Span].entry.believed() {
				end = max(end, p.From+a.spans[p.Span].Count)
				list = append(list, reaching{p.Span, end})
			}
		}
		d.believed[own] = list
	}
	for _, r := range list[sort.Search(len(list), func(i int) bool { return list[i].end > from }):] {
		s := &a.spans[r.span]
		if s.FirstSeq >= to {
			break
		} else if s.FirstSeq+s.Count > from {
			spans = append(spans, r.span)
		}
	}
	return spans
}

// matchRecords compares a copy record by record. It returns the span that was
// the last to anchor any of them, or reports the first that none did and returns -1.
func (d *dispute) matchRecords(c *copied, own int32) (last int, err error) {
	first := slices.Repeat([]int{-1}, int(c.Count)) // the earliest span with each record
	differs, endsOtherwise, unread := map[int64]int{}, -1, false
	for _, span := range d.stored(own, c.FirstSeq, c.FirstSeq+c.Count) {
		s := &d.archive.spans[span]
		from, to := max(s.FirstSeq, c.FirstSeq), min(s.FirstSeq+s.Count, c.FirstSeq+c.Count)
		if to != s.FirstSeq+s.Count || c.Hashes[to-1-c.FirstSeq] != s.FinalHash {
			hashes, err := d.load(span)
			if errors.Is(err, chain.ErrUnavailable) {
				unread = true
				if to == s.FirstSeq+s.Count && endsOtherwise < 0 {
					endsOtherwise = span
				}
				continue
			} else if err != nil {
				return -1, err
			}
			for seq := from; seq < to; seq++ {
				if hashes[seq-s.FirstSeq] != c.Hashes[seq-c.FirstSeq] {
					differs[seq], to = span, seq
				}
			}
		}
		for seq := from; seq < to; seq++ {
			if i := seq - c.FirstSeq; d.earlier(span, first[i]) {
				first[i] = span
			}
		}
	}
	if i := slices.Index(first, -1); i >= 0 || c.Count == 0 {
		d.reportUnanchored(c, own, c.FirstSeq+int64(max(i, 0)), differs, endsOtherwise, unread)
		return -1, nil
	}
	return slices.MaxFunc(first, func(x, y int) int { return d.archive.sites[x].entry.proved.Compare(d.archive.sites[y].entry.proved) }), nil
}

// reportUnanchored says why the copy's records from a seq on are not in the archive.
// differs has the spans that part from the copy, by seq; endsOtherwise is one that
// is only known to do so before its end, or -1.
func (d *dispute) reportUnanchored(c *copied, own int32, seq int64, differs map[int64]int, endsOtherwise int, unread bool) {
	a := d.archive
	rewritten := func(format string, args ...any) {
		d.fail(newFinding(KindRewritten, facts(c.FinalHash, seq), format, args...).withSeq(seq))
	}
	if span, ok := differs[seq]; ok {
		rewritten("the copy differs from seq %d on: %s has another record there", seq, a.describe(span))
		return
	}
	if endsOtherwise >= 0 {
		rewritten("the copy differs at or after seq %d from %s, whose pack is not at hand", seq, a.describe(endsOtherwise))
		return
	}
	// The copy may start inside a segment whose pack is not at hand.
	i, cut := slices.BinarySearchFunc(d.groups.Gaps, int(own), func(g chain.Gap, own int) int { return g.Chain - own })
	unread = unread || cut && d.groups.Gaps[i].Unsure
	// A rewrite of a chain's first record, or of an earlier segment, links to nothing.
	for _, run := range c.Runs {
		for _, span := range d.withRun[run.ID] {
			if s := &a.spans[span]; !unread && d.chainOf[span] != own && !a.sites[span].events && s.FirstSeq <= seq && seq < s.FirstSeq+s.Count {
				rewritten("the copy differs at or before seq %d: %s has run %q with other hashes", seq, a.describe(span), run.ID)
				return
			}
		}
	}
	f := newFinding(KindNotAnchored, facts(c.FinalHash, seq), "the archive does not have the copy's records from seq %d on", seq).withSeq(seq)
	if unread || !d.whole || len(a.untrusted) > 0 {
		f.Message, f.Advice = f.Message+", as far as it could be read", ""
		d.unknown(f)
	} else {
		d.fail(f)
	}
}

// checkRivalRuns fails an anchored copy whose run is in another chain as well.
func (d *dispute) checkRivalRuns(c *copied, own int32, anchoredBy int) {
	a := d.archive
	for _, run := range c.Runs {
		for _, span := range d.withRun[run.ID] {
			// One session's events fill many chains.
			rival := d.chainOf[span]
			if rival == own || a.sites[span].events && a.sites[anchoredBy].events || !a.sites[span].entry.believed() {
				continue
			}
			f := newFinding(KindRivalRun, facts(run.ID, d.groups.Chains[rival].ID), "run %q is in two chains: the copy's, in %s, and chain %.16s, in %s",
				run.ID, a.describe(anchoredBy), d.groups.Chains[rival].ID, a.describe(span))
			if d.overlap(own, rival) {
				d.fail(f)
			} else {
				f.Message, f.Advice = f.Message+"; that may be the same chain, beyond a gap", advice[KindGap]
				d.unknown(f)
			}
		}
	}
}

// overlap reports whether two chains have a seq in common, so that they cannot be one.
func (d *dispute) overlap(x, y int32) bool {
	start := func(i int32) int64 { return d.groups.Chains[i].Pieces[0].From }
	from := max(start(x), start(y))
	return len(d.stored(x, from, from+1)) > 0 && len(d.stored(y, from, from+1)) > 0
}

// checkForks fails a copy whose chain forks before the seq that the copy reaches in it.
func (d *dispute) checkForks(ctx context.Context, reach map[int32]int64) error {
	var spans []int
	for own, to := range reach {
		spans = append(spans, d.stored(own, 0, to)...)
	}
	slices.Sort(spans)
	links, err := d.archive.linkSome(ctx, &d.Outcome, spans)
	if err != nil {
		return err
	}
	for _, k := range links.Forks {
		if k.Seq < reach[d.chainOf[k.Spans[0]]] || len(k.Branches) == 0 {
			d.fail(forkFinding(links, k, d.archive.describe))
		}
	}
	if links.Uncompared > 0 {
		d.note(overlapNote(links.Uncompared))
	}
	return nil
}
