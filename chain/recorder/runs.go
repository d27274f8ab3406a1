package recorder

import "strings"

// generation is how many other runs may be active before an idle one can be
// forgotten. A forgotten run that wakes up gets a second genesis.
const generation = 1 << 15

// recentRuns remembers the run ids of this generation and the one before.
type recentRuns struct{ young, old map[string]struct{} }

// add reports whether run is new.
func (r *recentRuns) add(run string) bool {
	if _, ok := r.young[run]; ok {
		return false
	}
	_, known := r.old[run]
	if r.young == nil || len(r.young) >= generation {
		r.old, r.young = r.young, map[string]struct{}{}
	}
	r.young[strings.Clone(run)] = struct{}{} // run may be a slice of something large
	return !known
}
