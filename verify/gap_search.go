package verify

import (
	"context"
	"slices"

	"github.com/holdfast-audit/holdfast/chain"
)

// timeless returns a span that [chain.Link] searches whatever its times are.
func timeless(s chain.Span) chain.Span {
	s.From, s.To = 0, 0
	return s
}

// searchGaps looks for the records that gaps lack in the segments that
// [chain.Link] passed over for their times. A rewrite from mid-segment under
// other times looks like a gap until then. It takes one pass over those that
// have been checked, and keeps those with such a record in a.hosts.
func (a *Archive) searchGaps(ctx context.Context, gaps []chain.Gap) error {
	var seqs []int64
	missing, searched := map[chain.Hash]bool{}, len(a.spans)
	for _, g := range gaps {
		seqs, missing[g.Missing], searched = append(seqs, g.Seq), true, min(searched, a.searched[g.Missing])
	}
	slices.Sort(seqs)
	var candidates []int
	for span := searched; span < len(a.spans); span++ {
		s, b := &a.spans[span], a.sites[span].entry.batch
		if i, _ := slices.BinarySearch(seqs, s.FirstSeq+1); i < len(seqs) && seqs[i] < s.FirstSeq+s.Count && b.depth >= packRead && b.readable() {
			candidates = append(candidates, span)
		}
	}
	// Damage was reported when the packs were checked.
	err := a.readSpans(ctx, &Outcome{}, candidates, chain.Options{Hashes: true}, func(span int, s *chain.Segment) error {
		if slices.ContainsFunc(s.Hashes, func(h chain.Hash) bool { return missing[h] }) {
			a.hosts = append(a.hosts, span)
		}
		return nil
	})
	if err == nil {
		for hash := range missing {
			a.searched[hash] = len(a.spans)
		}
	}
	return err
}

// linkAll is [chain.Link] for the whole view, with every gap that is due searched for.
func (a *Archive) linkAll(ctx context.Context, load chain.HashLoader, due func(*chain.Links, chain.Gap) bool) (*chain.Links, error) {
	link := func() (*chain.Links, error) {
		if len(a.hosts) == 0 {
			return chain.Link(a.spans, load)
		}
		spans := slices.Clone(a.spans)
		for _, span := range a.hosts {
			spans[span] = timeless(spans[span])
		}
		return chain.Link(spans, load)
	}
	links, err := link()
	if err != nil {
		return nil, err
	}
	known := len(a.hosts)
	gaps := slices.DeleteFunc(slices.Clone(links.Gaps), func(g chain.Gap) bool { return !due(links, g) })
	if err := a.searchGaps(ctx, gaps); err != nil || len(a.hosts) == known {
		return links, err
	}
	return link()
}
