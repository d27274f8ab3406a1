package chain

import (
	"cmp"
	"errors"
	"slices"
	"sort"
)

// graph groups spans that share a point. It is a union-find over sorted
// indexes, not a map of hashes, to keep the memory for each segment small.
type graph struct {
	spans  []Span
	parent []int32
}

// newGraph joins the spans that start or end at the same point.
func newGraph(spans []Span) *graph {
	g := &graph{spans, indexes(len(spans))}
	at := func(i int32) point {
		if i%2 == 0 {
			return spans[i/2].start()
		}
		return spans[i/2].end()
	}
	points := indexes(2 * len(spans))
	slices.SortFunc(points, func(i, j int32) int { return at(i).compare(at(j)) })
	for k := 1; k < len(points); k++ {
		if at(points[k-1]) == at(points[k]) {
			g.join(points[k-1]/2, points[k]/2)
		}
	}
	return g
}

func indexes(n int) []int32 {
	list := make([]int32, n)
	for i := range list {
		list[i] = int32(i)
	}
	return list
}

// find returns the first span, in input order, of the group that i is in.
func (g *graph) find(i int32) int32 {
	for g.parent[i] != i {
		g.parent[i] = g.parent[g.parent[i]]
		i = g.parent[i]
	}
	return i
}

func (g *graph) join(i, j int32) {
	i, j = g.find(i), g.find(j)
	g.parent[max(i, j)] = min(i, j)
}

// components returns each group in sweep order: by first seq, then empty
// spans, then the longest, so that a drain comes before its snapshots.
func (g *graph) components() [][]int32 {
	order := indexes(len(g.spans))
	slices.SortFunc(order, func(i, j int32) int {
		if c := cmp.Compare(g.find(i), g.find(j)); c != 0 {
			return c
		}
		a, b := &g.spans[i], &g.spans[j]
		return cmp.Or(cmp.Compare(a.FirstSeq, b.FirstSeq), cmp.Compare(min(a.Count, 1), min(b.Count, 1)),
			cmp.Compare(b.Count, a.Count), cmp.Compare(i, j))
	})
	var groups [][]int32
	for len(order) > 0 {
		n := 1
		for n < len(order) && g.find(order[n]) == g.find(order[0]) {
			n++
		}
		groups, order = append(groups, order[:n]), order[n:]
	}
	return groups
}

// joinInside joins the groups that start in the middle of another span, which
// their ends do not show. It returns the starts that it could not rule on.
func (g *graph) joinInside(load HashLoader) (unsure map[point]bool, err error) {
	type loose struct {
		at   point
		span int32 // the group's first span with records, if it has one
	}
	var starts []loose
	for _, members := range g.components() {
		if top := &g.spans[members[0]]; top.FirstSeq > 0 {
			first := max(0, slices.IndexFunc(members, func(i int32) bool { return g.spans[i].Count > 0 }))
			starts = append(starts, loose{top.start(), members[first]})
		}
	}
	slices.SortFunc(starts, func(a, b loose) int { return a.at.compare(b.at) })
	from := func(seq int64) int {
		return sort.Search(len(starts), func(k int) bool { return starts[k].at.next >= seq })
	}

	unsure = map[point]bool{}
	for i := range g.spans {
		host := &g.spans[i]
		if host.Count < 2 {
			continue
		}
		inside := starts[from(host.FirstSeq+1):from(host.end().next)]
		if !slices.ContainsFunc(inside, func(s loose) bool { return host.mayShareRecord(&g.spans[s.span]) }) {
			continue
		}
		hashes, err := load(i)
		if errors.Is(err, ErrUnavailable) {
			for _, s := range inside {
				if guest := &g.spans[s.span]; guest.Count > 0 && host.mayShareRecord(guest) {
					unsure[s.at] = true
				}
			}
			continue
		} else if err != nil {
			return nil, err
		}
		for n, hash := range hashes {
			at := point{host.FirstSeq + int64(n) + 1, hash}
			if k, ok := slices.BinarySearchFunc(inside, at, func(s loose, p point) int { return s.at.compare(p) }); ok {
				g.join(int32(i), inside[k].span)
			}
		}
	}
	return unsure, nil
}

// mayShareRecord goes by time, which spans with a record in common share. Without
// that, one gap would have a segment of every other chain read.
func (s *Span) mayShareRecord(other *Span) bool {
	return s.From == 0 && s.To == 0 || other.From == 0 && other.To == 0 || other.From <= s.To && s.From <= other.To
}
