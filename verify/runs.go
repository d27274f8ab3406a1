package verify

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/holdfast-audit/holdfast/chain"
)

// RunFilter chooses runs. Each field that is set must match.
type RunFilter struct {
	Agent, Session, Principal, Tenant string
	// Since and Until choose the runs that have any time in between.
	Since, Until time.Time
	// Cache is a folder for what was read from packs. It holds the runs' ids,
	// agents, sessions, principals and tenants. It can be rebuilt.
	Cache string
}

// Run describes one run.
type Run struct {
	ID string `json:"id"`
	// Chain is the id of its chain. A session's events may fill several Chains,
	// and then it is that of the first.
	Chain      chain.Hash `json:"chain"`
	Chains     int        `json:"chains"`
	Agent      string     `json:"agent,omitempty"`
	Sessions   []string   `json:"sessions,omitempty"`
	Principals []string   `json:"principals,omitempty"`
	Tenants    []string   `json:"tenants,omitempty"`
	Records    int64      `json:"records"`
	From       time.Time  `json:"from,omitzero"`
	To         time.Time  `json:"to,omitzero"`
	// Anchored is when the last of its records was first anchored.
	Anchored time.Time `json:"anchored"`

	times     extent
	lastChain int
}

// RunList is the result of [Archive.Runs]. Unless its verdict is valid, runs may be missing.
type RunList struct {
	Outcome
	Runs []*Run `json:"runs"`
}

// Runs finds runs by who and what they were for, oldest first. A run id that
// is in two chains is two runs. The error means that the store could not be read.
func (a *Archive) Runs(ctx context.Context, f RunFilter) (*RunList, error) {
	list := &RunList{Runs: []*Run{}}
	defer list.decide(a.settings.Accept)
	cached := a.readRunCache(f.Cache)
	sel, err := a.choose(ctx, &list.Outcome, Selection{})
	if err != nil {
		return list, err
	}
	readable, err := a.keepReadable(ctx, &list.Outcome, sel.spans)
	if err != nil {
		return list, err
	}
	if err := a.describeRuns(ctx, &list.Outcome, readable, f.Cache, cached()); err != nil {
		return list, err
	}
	links, err := a.linkSome(ctx, &list.Outcome, readable)
	if err != nil {
		return list, err
	}
	links = a.byFirstAnchor(links)
	repeated, err := a.countRepeated(ctx, &list.Outcome, links)
	if err != nil {
		return list, err
	}

	type key struct {
		id    string
		chain int32
	}
	byKey := map[key]*Run{}
	for _, c := range links.Chains {
		for _, p := range c.Pieces {
			at, i := a.sites[p.Span], sel.chainOf[p.Span]
			if s := &a.spans[p.Span]; p.From == s.FirstSeq+s.Count {
				continue
			}
			for _, row := range at.entry.batch.rowsAt(at.position) {
				k := key{row.ID, i}
				if at.events {
					k.chain = -1
				}
				run := byKey[k]
				if run == nil {
					run = &Run{ID: row.ID, Chain: sel.groups.Chains[i].ID, lastChain: -1}
					byKey[k], list.Runs = run, append(list.Runs, run)
				}
				run.add(&row, int(i), at.entry.proved, repeated[p.Span][row.ID])
			}
		}
	}
	list.Runs = slices.DeleteFunc(list.Runs, func(r *Run) bool { return !f.matches(r) })
	for _, r := range list.Runs {
		r.From, r.To = r.times.times()
	}
	slices.SortFunc(list.Runs, func(x, y *Run) int {
		if x.times.from != y.times.from {
			return cmp.Compare(x.times.from, y.times.from)
		}
		return cmp.Or(cmp.Compare(x.ID, y.ID), slices.Compare(x.Chain[:], y.Chain[:]))
	})
	return list, nil
}

func (r *Run) add(row *runRow, chain int, anchored time.Time, repeated int64) {
	if chain != r.lastChain {
		r.Chains, r.lastChain = r.Chains+1, chain
	}
	if row.Count > repeated && anchored.After(r.Anchored) {
		r.Anchored = anchored
	}
	r.Agent, r.Records = cmp.Or(r.Agent, row.Agent), r.Records+row.Count-repeated
	r.Sessions, r.Principals, r.Tenants = union(r.Sessions, row.Sessions), union(r.Principals, row.Principals), union(r.Tenants, row.Tenants)
	r.times.add(row.From, row.To)
}

// union adds to a sorted set.
func union(set, more []string) []string {
	for _, s := range more {
		if i, ok := slices.BinarySearch(set, s); !ok {
			set = slices.Insert(set, i, s)
		}
	}
	return set
}

func (f RunFilter) matches(r *Run) bool {
	among := func(want string, set []string) bool { return want == "" || slices.Contains(set, want) }
	return (f.Agent == "" || r.Agent == f.Agent) && among(f.Session, r.Sessions) && among(f.Principal, r.Principals) && among(f.Tenant, r.Tenants) &&
		Selection{Since: f.Since, Until: f.Until}.overlaps(float64(r.times.from), float64(r.times.to))
}

// countRepeated returns, for each span that repeats a part of another, how many
// of each run's records that part has.
func (a *Archive) countRepeated(ctx context.Context, out *Outcome, links *chain.Links) (map[int]map[string]int64, error) {
	from := map[int]int64{}
	repeated := map[int]map[string]int64{}
	for _, c := range links.Chains {
		before := -1
		for _, p := range c.Pieces {
			switch s := &a.spans[p.Span]; {
			case p.From == s.FirstSeq+s.Count:
				continue
			case p.From == s.FirstSeq:
			case before >= 0 && a.spans[before].FirstSeq == s.FirstSeq && a.spans[before].Count == p.From-s.FirstSeq:
				// That part is a snapshot, whose rows spare the reading.
				repeated[p.Span] = map[string]int64{}
				for _, row := range a.sites[before].entry.batch.rowsAt(a.sites[before].position) {
					repeated[p.Span][row.ID] = row.Count
				}
			default:
				from[p.Span] = p.From
			}
			before = p.Span
		}
	}
	return repeated, a.readSpans(ctx, out, slices.Sorted(maps.Keys(from)), chain.Options{Text: true}, func(span int, s *chain.Segment) error {
		repeated[span] = map[string]int64{}
		for r, err := range s.Records() {
			if err != nil || r.Seq >= from[span] {
				return err
			}
			repeated[span][r.RunID]++
		}
		return nil
	})
}
