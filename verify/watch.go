package verify

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/holdfast-audit/holdfast/anchor"
	"github.com/holdfast-audit/holdfast/chain"
)

// holdAgainst returns the earlier heads that the ledger still contains, and
// reports whether it lacks none but those whose loss was accepted.
func (a *Archive) holdAgainst(out *Outcome, heads []anchor.Head, whole bool) (found []anchor.Head, continues bool) {
	found, continues = []anchor.Head{}, true
	for _, head := range heads {
		var f Finding
		switch e := a.entryAt(head.Index); {
		case e != nil && e.Head == head:
			if !slices.Contains(found, head) {
				found = append(found, head)
			}
			continue
		case e != nil:
			f = newFinding(KindForkedLedger, head, "entry %d is not the one that was seen before: its hash was %s, and is %s", head.Index, head.Hash, e.Hash)
		case !whole:
			continues = false
			continue
		default:
			f = newFinding(KindCutTail, head, "entry %d was seen before, and the ledger no longer has it", head.Index)
		}
		out.fail(f.at(head.Index, ""))
		continues = continues && a.settings.Accept[f.ID] != ""
	}
	return found, continues
}

// trustedHead returns the newest entry under a trusted key, or nil.
func (a *Archive) trustedHead() *anchor.Head {
	for _, e := range slices.Backward(a.entries) {
		if e.key != nil {
			return &e.Head
		}
	}
	return nil
}

// checkActivity looks for a dead worker and for agents gone silent.
func (a *Archive) checkActivity(r *Report, o Options, links *chain.Links, whole bool) {
	now := a.settings.Now()
	// What was not read, or is not trusted yet, may hold newer anchors.
	whole = whole && len(a.untrusted) == 0
	if age := now.Sub(r.NewestAnchor); o.MaxAge > 0 && age > o.MaxAge && whole && r.Head != nil {
		r.fail(newFinding(KindStale, r.Head, "the newest anchor is from %s, which is more than %s ago", date(r.NewestAnchor), o.MaxAge))
	}
	if len(o.Expect) == 0 {
		return
	}
	chainOf := chainIndexes(links, len(a.spans))
	active := make([]time.Time, len(links.Chains))
	for i, c := range links.Chains {
		for _, p := range c.Pieces {
			s, proved := &a.spans[p.Span], a.sites[p.Span].entry.proved
			// A record cannot be newer than its anchor, whatever it claims.
			if last := slices.MinFunc([]time.Time{recordTime(s.To), proved}, time.Time.Compare); s.Count > 0 && last.After(active[i]) {
				active[i] = last
			}
		}
	}
	for _, agent := range slices.Sorted(maps.Keys(o.Expect)) {
		var last time.Time
		for _, span := range a.agents[agent] {
			if t := active[chainOf[span]]; t.After(last) {
				last = t
			}
		}
		since := now.Add(-o.Expect[agent])
		if !last.Before(since) {
			continue
		}
		f := newFinding(KindSilentAgent, facts(agent, last.Unix()), "agent %q has no record since %s, which is more than %s ago", agent, date(last), o.Expect[agent])
		if last.IsZero() {
			f.Message = fmt.Sprintf("no run of agent %q was found", agent)
		}
		if !whole || a.mayHideAgent(chainOf, active, since) {
			f.Message += ", among the packs that were read"
			f.Advice = "verify with every pack at hand"
			r.unknown(f)
		} else {
			r.fail(f)
		}
	}
}

// mayHideAgent reports whether a chain that was active since then names no
// agent in the packs that were read, and has packs that were not.
func (a *Archive) mayHideAgent(chainOf []int32, active []time.Time, since time.Time) bool {
	named := make([]bool, len(active))
	for _, spans := range a.agents {
		for _, span := range spans {
			named[chainOf[span]] = true
		}
	}
	for span, at := range a.sites {
		if i, b := chainOf[span], at.entry.batch; !named[i] && !active[i].Before(since) && (b.depth < runsDescribed || !b.readable()) {
			return true
		}
	}
	return false
}
