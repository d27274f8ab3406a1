package verify

import (
	"slices"

	"github.com/holdfast-audit/holdfast/internal/format"
)

// proveByCover dates the entries that only compromised authorities stamped. A
// sound token covers all that its writer had seen, so the earliest one counts.
// It returns a finding for each entry that none covers.
func (a *Archive) proveByCover(out *Outcome) (uncovered []Finding) {
	if !slices.ContainsFunc(a.entries, func(e *entry) bool { return e.covered }) {
		return nil
	}
	covers := slices.DeleteFunc(slices.Clone(a.entries), func(e *entry) bool { return e.covered || e.Index == 0 || !e.believed() })
	slices.SortFunc(covers, func(x, y *entry) int { return x.proved.Compare(y.proved) })
	var count int
	var last *entry
	for i, e := range a.entries {
		for len(covers) > 0 && covers[0].seen < e.Index {
			covers = covers[1:]
		}
		if !e.covered || e.key == nil {
			continue
		}
		if len(covers) == 0 || !a.unbroken(i, covers[0].seen) {
			f := newFinding(KindCompromised, e.Head, "entry %d rests on a compromised authority, and no sound token covers it", e.Index)
			uncovered = append(uncovered, f.at(e.Index, format.EntryKey(e.Index)))
			continue
		}
		e.proved, e.independent, count, last = covers[0].proved, covers[0].independent, count+1, e
		if err := e.key.CheckDistrust(e.proved); err != nil {
			out.fail(newFinding(KindDistrustedKey, e.Head, "entry %d: %v", e.Index, err).at(e.Index, format.EntryKey(e.Index)))
		}
	}
	if count > 0 {
		out.note(newFinding(KindCompromised, nil, "%s on a compromised authority, and are proved only by the later token that covers them: the last, entry %d, as of %s",
			plural(count, "entry rests", "entries rest"), last.Index, date(last.proved)))
	}
	return uncovered
}

// unbroken reports whether the view has every slot from a position up to an index.
func (a *Archive) unbroken(position int, through int64) bool {
	last, ok := a.position(through)
	return ok && int64(last-position) == through-a.entries[position].Index
}
