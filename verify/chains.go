package verify

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/holdfast-audit/holdfast/chain"
)

// Chain describes one chain of an archive. What follows a gap is a chain of its own.
type Chain struct {
	// ID is the hash of its first record. Any unique prefix of it selects the chain.
	ID       chain.Hash `json:"id"`
	FirstSeq int64      `json:"firstSeq"`
	LastSeq  int64      `json:"lastSeq"`
	Records  int64      `json:"records"`
	// From and To enclose the times that its records claim.
	From time.Time `json:"from,omitzero"`
	To   time.Time `json:"to,omitzero"`
	// Events marks a chain that holdfast built from unchained events. An event
	// that was lost before that leaves no gap.
	Events bool `json:"events,omitempty"`
}

func gapFinding(links *chain.Links, g chain.Gap, where string) Finding {
	f := newFinding(KindGap, facts(g.Seq, g.Missing), "records are missing before seq %d: %s continues from record %.16s, which no segment has",
		g.Seq, where, g.Missing).withSeq(g.Seq)
	if id := links.Chains[g.Chain].ID; !id.IsZero() {
		f.Chain = id.String()
	}
	return f
}

func forkFinding(links *chain.Links, k chain.Fork, where func(span int) string) Finding {
	id, at := links.Chains[k.Chain].ID, "at"
	identity := facts(k.Seq, k.Branches)
	if len(k.Branches) == 0 {
		at, identity = "at or before", facts(k.Seq, id)
	}
	f := newFinding(KindFork, identity, "chain %.16s forks %s seq %d: %s and %s have different records there",
		id, at, k.Seq, where(k.Spans[0]), where(k.Spans[1])).withSeq(k.Seq)
	f.Chain = id.String()
	return f
}

// link finds the chains among the segments in view, and reports gaps and
// forks. If the view is not whole, a gap may be only in the view.
func (a *Archive) link(ctx context.Context, out *Outcome, whole bool, o Options) *chain.Links {
	load, grace := a.hashLoader(ctx, out, a.sites), o.Grace
	if o.Quick {
		load = noHashes
	}
	// graceEnds is zero for a gap that may wait no longer.
	graceEnds := func(links *chain.Links, g chain.Gap) time.Time {
		if first := a.firstProved(links.Chains[g.Chain]); grace > 0 && !first.IsZero() && a.settings.Now().Sub(first) <= grace {
			return first.Add(grace)
		}
		return time.Time{}
	}
	links, err := a.linkAll(ctx, load, func(links *chain.Links, g chain.Gap) bool {
		return !o.Quick && graceEnds(links, g).IsZero() && a.settings.Accept[gapFinding(links, g, "").ID] == ""
	})
	if err != nil {
		out.unreachable(err)
		whole = false
		links, _ = chain.Link(a.spans, noHashes) // only a loader fails
	}
	for _, g := range links.Gaps {
		at := a.sites[g.Span]
		f := gapFinding(links, g, a.describe(g.Span)).at(at.entry.Index, "")
		switch until := graceEnds(links, g); {
		case !until.IsZero():
			f.Message += "; it may still arrive until " + date(until)
			out.note(f)
		case !whole:
			f.Message += "; it may be in a part of the archive that was out of reach"
			f.Advice = advice[KindUnreachable]
			out.unknown(f)
		case g.Unsure:
			f.Message += " at its end; it may lie inside a segment whose pack was not read"
			f.Advice = "verify again with the packs at hand"
			out.unknown(f)
		default:
			out.fail(f)
		}
	}
	for _, k := range links.Forks {
		out.fail(forkFinding(links, k, a.describe).at(a.sites[k.Spans[1]].entry.Index, ""))
	}
	if links.Uncompared > 0 {
		out.note(overlapNote(links.Uncompared))
	}
	return links
}

// linkSome is [chain.Link] for some of the spans in view. The result numbers spans as the view does.
func (a *Archive) linkSome(ctx context.Context, out *Outcome, some []int) (*chain.Links, error) {
	spans, sites := make([]chain.Span, len(some)), make([]site, len(some))
	for i, span := range some {
		spans[i], sites[i] = a.spans[span], a.sites[span]
	}
	load := a.hashLoader(ctx, out, sites)
	var unread []*entry
	links, err := chain.Link(spans, func(span int) ([]chain.Hash, error) {
		hashes, err := load(span)
		if e := sites[span].entry; errors.Is(err, chain.ErrUnavailable) && !slices.Contains(unread, e) {
			unread = append(unread, e)
		}
		return hashes, err
	})
	if err != nil {
		return nil, err
	}
	// Or removing a pack would remove the fork that it shows.
	a.checkPacksExist(out, unread)
	for _, c := range links.Chains {
		for i, p := range c.Pieces {
			c.Pieces[i].Span = some[p.Span]
		}
	}
	for i, g := range links.Gaps {
		links.Gaps[i].Span = some[g.Span]
	}
	for i, k := range links.Forks {
		links.Forks[i].Spans = [2]int{some[k.Spans[0]], some[k.Spans[1]]}
	}
	return links, nil
}

func noHashes(int) ([]chain.Hash, error) { return nil, chain.ErrUnavailable }

// firstProved returns when the archive first had any of a chain's segments.
func (a *Archive) firstProved(c chain.Chain) (first time.Time) {
	for _, p := range c.Pieces {
		if t := a.sites[p.Span].entry.proved; first.IsZero() || !t.IsZero() && t.Before(first) {
			first = t
		}
	}
	return first
}

// describeChains lists the chains that have records.
func (a *Archive) describeChains(links *chain.Links) []Chain {
	list := make([]Chain, 0, len(links.Chains))
	for _, c := range links.Chains {
		if !c.ID.IsZero() {
			list = append(list, a.describeChain(c))
		}
	}
	return list
}

func (a *Archive) describeChain(c chain.Chain) Chain {
	d := Chain{ID: c.ID, FirstSeq: a.spans[c.Pieces[0].Span].FirstSeq}
	var times extent
	for _, p := range c.Pieces {
		s := &a.spans[p.Span]
		d.LastSeq = max(d.LastSeq, s.FirstSeq+s.Count-1)
		d.Records += s.FirstSeq + s.Count - p.From
		d.Events = d.Events || a.sites[p.Span].events
		times.add(s.From, s.To)
	}
	d.From, d.To = times.times()
	return d
}

// extent encloses record times, in Unix milliseconds. Both are 0 if there are none.
type extent struct{ from, to int64 }

func (e *extent) add(from, to int64) {
	if other := (extent{from, to}); *e == (extent{}) {
		*e = other
	} else if other != (extent{}) {
		*e = extent{min(e.from, from), max(e.to, to)}
	}
}

func (e extent) times() (from, to time.Time) {
	if e == (extent{}) {
		return from, to
	}
	return recordTime(e.from), recordTime(e.to)
}

// recordTime keeps a producer's time within the years that RFC 3339 can write.
func recordTime(ms int64) time.Time {
	const year1, year9999 = -62135596799_000, 253402300799_000
	return time.UnixMilli(min(max(ms, year1), year9999)).UTC()
}

// distinctSegments counts each segment once, however often it was stored.
func (a *Archive) distinctSegments() int {
	ids := make([][16]byte, len(a.sites))
	for i := range a.sites {
		ids[i] = a.sites[i].id
	}
	slices.SortFunc(ids, func(x, y [16]byte) int { return slices.Compare(x[:], y[:]) })
	return len(slices.Compact(ids))
}
