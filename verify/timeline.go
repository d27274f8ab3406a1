package verify

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/holdfast-audit/holdfast/anchor"
	"github.com/holdfast-audit/holdfast/chain"
)

// Timeline is a report, with what it takes to draw the chains in time. It
// shares nothing that a later call on the [Archive] changes.
type Timeline struct {
	*Report
	// Lanes has the chains: first those with findings, then the most recently anchored.
	Lanes []Lane
	// Holds has the names of the legal holds in force.
	Holds []string
	// CertificateExpires is when the first certificate behind the newest anchor ends.
	CertificateExpires time.Time
}

// Lane is one chain of a [Timeline].
type Lane struct {
	*Chain
	// Agents is sorted. It lacks those that are named only in packs that were not read.
	Agents []string
	// Stretches ascend by seq.
	Stretches []Stretch
	Marks     []Mark
}

// Stretch is a run of a chain's segments that lie in one batch.
type Stretch struct {
	*Custody
	times extent
}

// Times encloses the times that the stretch's records claim. Both are zero if they claim none.
func (s Stretch) Times() (from, to time.Time) { return s.times.times() }

// Custody is how one batch is kept.
type Custody struct {
	Entry int64
	// Anchored is when it provably existed, or zero if nothing trusted shows that.
	Anchored time.Time
	// Expires is when its pack may be removed, or zero for never.
	Expires time.Time
	Holds   []string
	// Read says that its records were checked, and Expired that they are gone by right.
	Read, Expired bool
	// Fault is the kind of a finding about the batch that is not accepted, if it has any.
	Fault Kind
}

// Mark is a gap or a fork in a chain.
type Mark struct {
	Kind Kind  `json:"kind"`
	Seq  int64 `json:"seq"`
	// At is the time that the records there claim, estimated within their segment.
	At time.Time `json:"at,omitzero"`
	// Fails is false for one that is accepted, within its grace, or not certain.
	Fails bool `json:"fails"`
}

// Failing reports whether a finding that fails the verdict concerns the chain.
func (l *Lane) Failing() bool {
	return slices.ContainsFunc(l.Marks, func(m Mark) bool { return m.Fails }) ||
		slices.ContainsFunc(l.Stretches, func(s Stretch) bool { return s.Fault != "" })
}

// Timeline is [Archive.Verify], and also lays the chains out in time.
func (a *Archive) Timeline(ctx context.Context, o Options) *Timeline {
	if !o.Quick && !o.Incremental {
		// This reads the agents' names as it checks the packs. Verify reads none of
		// them again, and reports all that is found or fails here.
		a.load(ctx, &Outcome{}, plan{depthOf: uniform(runsDescribed)})
	}
	r, links := a.verify(ctx, o)
	t := &Timeline{Report: r, Lanes: a.layOut(r, links)}
	for _, hold := range a.custody.Holds() {
		t.Holds = union(t.Holds, []string{hold.Name})
	}
	for _, e := range a.entries {
		if e.key != nil {
			t.CertificateExpires = e.expires
		}
	}
	return t
}

// StillHas asks the store whether it has this entry, and does not go by what was
// read before. A view that is kept for long needs it to notice a cut tail.
func (a *Archive) StillHas(ctx context.Context, head anchor.Head) (bool, error) {
	return a.reader.Has(ctx, head)
}

func (a *Archive) layOut(r *Report, links *chain.Links) []Lane {
	custody, marks := a.custodyOf(r), marksOf(r)
	agents := make([][]string, len(links.Chains))
	chainOf := chainIndexes(links, len(a.spans))
	for _, agent := range slices.Sorted(maps.Keys(a.agents)) {
		for _, span := range a.agents[agent] {
			if named := &agents[chainOf[span]]; len(*named) == 0 || (*named)[len(*named)-1] != agent {
				*named = append(*named, agent)
			}
		}
	}
	lanes := make([]Lane, 0, len(r.ChainList))
	for i, c := range links.Chains {
		if c.ID.IsZero() {
			continue
		}
		l := Lane{Chain: &r.ChainList[len(lanes)], Agents: agents[i], Marks: marks[c.ID]}
		for _, p := range c.Pieces {
			l.add(&a.spans[p.Span], custody[a.sites[p.Span].entry])
		}
		lanes = append(lanes, l)
	}
	sortLanes(lanes)
	return lanes
}

func (l *Lane) add(s *chain.Span, c *Custody) {
	if s.Count == 0 {
		return
	}
	if n := len(l.Stretches); n == 0 || l.Stretches[n-1].Custody != c {
		l.Stretches = append(l.Stretches, Stretch{Custody: c})
	}
	l.Stretches[len(l.Stretches)-1].times.add(s.From, s.To)
	for i, m := range l.Marks {
		if into := m.Seq - s.FirstSeq; m.At.IsZero() && 0 <= into && into < s.Count && (s.From != 0 || s.To != 0) {
			l.Marks[i].At = recordTime(s.From + (s.To-s.From)/s.Count*into)
		}
	}
}
