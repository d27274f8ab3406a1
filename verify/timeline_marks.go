package verify

import (
	"cmp"
	"slices"

	"github.com/holdfast-audit/holdfast/chain"
)

func isMark(f *Finding) bool { return f.Kind == KindGap || f.Kind == KindFork }

// marksOf returns a report's gaps and forks by chain.
func marksOf(r *Report) map[chain.Hash][]Mark {
	marks := map[chain.Hash][]Mark{}
	collect := func(list []Finding, fails bool) {
		for _, f := range list {
			var id chain.Hash
			if isMark(&f) && id.UnmarshalText([]byte(f.Chain)) == nil {
				marks[id] = append(marks[id], Mark{Kind: f.Kind, Seq: *f.Seq, Fails: fails && f.Accepted == ""})
			}
		}
	}
	collect(r.Findings, true)
	collect(r.Unchecked, false)
	collect(r.Notes, false)
	return marks
}

// custodyOf describes each batch in view, as of a report.
func (a *Archive) custodyOf(r *Report) map[*entry]*Custody {
	all := map[*entry]*Custody{}
	for _, e := range a.entries {
		b := e.batch
		if b == nil {
			continue
		}
		c := &Custody{
			Entry: e.Index, Expires: a.custody.PackTerms(e.Index, e.retention).Expiry(), Holds: a.custody.HoldsOn(e.Index),
			Read: b.depth >= packRead && b.readable(), Expired: b.pack.missing && a.expired(e, r.CheckedAt),
		}
		if all[e] = c; e.believed() {
			c.Anchored = e.proved
		}
	}
	for _, f := range r.Findings {
		if f.Entry != nil && f.Accepted == "" && !isMark(&f) {
			if c := all[a.entryAt(*f.Entry)]; c != nil {
				c.Fault = cmp.Or(c.Fault, f.Kind)
			}
		}
	}
	return all
}

// sortLanes puts first what a reader must see.
func sortLanes(lanes []Lane) {
	type ranked struct {
		urgency, entry int64
		lane           Lane
	}
	list := make([]ranked, len(lanes))
	for i, l := range lanes {
		if list[i].lane = l; l.Failing() {
			list[i].urgency = 2
		} else if len(l.Marks) > 0 {
			list[i].urgency = 1
		}
		for _, s := range l.Stretches {
			list[i].entry = max(list[i].entry, s.Entry)
		}
	}
	slices.SortFunc(list, func(x, y ranked) int {
		if order := cmp.Or(cmp.Compare(y.urgency, x.urgency), cmp.Compare(y.entry, x.entry)); order != 0 {
			return order
		}
		return cmp.Or(y.lane.To.Compare(x.lane.To), slices.Compare(x.lane.ID[:], y.lane.ID[:]))
	})
	for i := range list {
		lanes[i] = list[i].lane
	}
}
