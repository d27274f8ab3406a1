package verify

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/holdfast-audit/holdfast/chain"
)

// byFirstAnchor returns the chains divided anew, so that records belong to the snapshot
// that first anchored them, and not to the longest segment that has them.
func (a *Archive) byFirstAnchor(links *chain.Links) *chain.Links {
	divided := *links
	divided.Chains = slices.Clone(links.Chains)
	forked := map[int]bool{}
	for _, k := range links.Forks {
		forked[k.Chain] = true
	}
	for i, c := range links.Chains {
		overlaps := slices.ContainsFunc(c.Pieces, func(p chain.Piece) bool { return p.From > a.spans[p.Span].FirstSeq })
		if !overlaps || forked[i] { // where it forks, a seq is not one record
			continue
		}
		c.Pieces = slices.Clone(c.Pieces)
		slices.SortStableFunc(c.Pieces, func(p, q chain.Piece) int {
			return cmp.Or(cmp.Compare(a.spans[p.Span].FirstSeq, a.spans[q.Span].FirstSeq), cmp.Compare(a.sites[p.Span].entry.Index, a.sites[q.Span].entry.Index))
		})
		var covered int64
		for k, p := range c.Pieces {
			s := &a.spans[p.Span]
			end := s.FirstSeq + s.Count
			c.Pieces[k].From, covered = min(max(covered, s.FirstSeq), end), max(covered, end)
		}
		divided.Chains[i] = c
	}
	return &divided
}

// longestDelay finds the record that waited longest for its first anchor. A leaf
// has the times of a whole segment, so one that repeats another in part is read
// if it might have that record. If its pack was passed over, all of it counts.
func (a *Archive) longestDelay(ctx context.Context, links *chain.Links) (longest *Delay) {
	delayOf := func(span int, recorded int64) *Delay {
		e, record := a.sites[span].entry, recordTime(recorded)
		return &Delay{e.proved.Unix() - record.Unix(), record, e.proved, e.Index}
	}
	longer := func(d *Delay) bool { return longest == nil || d.Seconds > longest.Seconds }
	consider := func(d *Delay) {
		if longer(d) {
			longest = d
		}
	}
	partial := map[int]int64{}
	for _, c := range links.Chains {
		for _, p := range c.Pieces {
			switch s, e := &a.spans[p.Span], a.sites[p.Span].entry; {
			case p.From == s.FirstSeq+s.Count || s.From == 0 && s.To == 0 || e.proved.IsZero():
			case p.From > s.FirstSeq && e.batch.depth >= packRead && e.batch.readable():
				partial[p.Span] = p.From
			default:
				consider(delayOf(p.Span, s.From))
			}
		}
	}
	maps.DeleteFunc(partial, func(span int, _ int64) bool { return !longer(delayOf(span, a.spans[span].From)) })
	// These packs have been checked. What cannot be read now counts whole.
	_ = a.readSpans(ctx, &Outcome{}, slices.Sorted(maps.Keys(partial)), chain.Options{Text: true}, func(span int, s *chain.Segment) error {
		for r, err := range s.Records() {
			if err != nil {
				return err
			}
			if r.Seq >= partial[span] && r.Time != 0 {
				consider(delayOf(span, int64(min(max(r.Time, -1<<53), 1<<53))))
			}
		}
		delete(partial, span)
		return nil
	})
	for span := range partial {
		consider(delayOf(span, a.spans[span].From))
	}
	return longest
}
