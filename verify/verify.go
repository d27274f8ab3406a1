package verify

import (
	"context"
	"slices"
	"time"

	"github.com/holdfast-audit/holdfast/anchor"
	"github.com/holdfast-audit/holdfast/blobstore"
	"github.com/holdfast-audit/holdfast/chain"
	"github.com/holdfast-audit/holdfast/internal/ledger"
)

// Options choose what [Archive.Verify] asks of an archive. The zero value
// checks everything that the archive can show by itself.
type Options struct {
	// Heads come from earlier reports. The ledger must still contain each.
	Heads []anchor.Head
	// State, outside the archive, remembers the last head for the next time.
	State blobstore.Store
	// Quick checks the ledger and the manifests, and touches no pack.
	Quick bool
	// Incremental reads only the packs since the last run that found all of them
	// sound, as State remembers it. Of older ones it checks that they exist.
	Incremental bool
	// MaxAge fails an archive whose newest anchor is older than this.
	MaxAge time.Duration
	// Grace is how long a gap may wait for its segment.
	Grace time.Duration
	// Expect maps agents to the longest time that each may be silent.
	Expect map[string]time.Duration
}

// Verify checks the archive. It has no error: what goes wrong is in the report.
func (a *Archive) Verify(ctx context.Context, o Options) *Report {
	r, _ := a.verify(ctx, o)
	return r
}

// verify also returns the chains that it found.
func (a *Archive) verify(ctx context.Context, o Options) (*Report, *chain.Links) {
	r := &Report{}
	// Recalled before the ledger is read, so that no other process can have
	// remembered a head that this one has yet to see.
	seen := a.recall(ctx, &r.Outcome, o.State, verifierRole)
	checked := a.recall(ctx, &r.Outcome, o.State, "checked")
	checkedTo := int64(-1)
	for _, head := range checked.heads {
		if o.Incremental {
			checkedTo = max(checkedTo, head.Index)
		}
	}
	depthOf := a.depthFor(o, checkedTo)

	whole := a.load(ctx, &r.Outcome, plan{depthOf: depthOf})
	var continues bool
	r.HeldAgainst, continues = a.holdAgainst(&r.Outcome, slices.Concat(o.Heads, seen.heads, checked.heads), whole)
	r.Packs.Expired = a.checkPacksExist(&r.Outcome, a.entries)
	a.checkQuarantine(ctx, &r.Outcome, func(e *entry) bool { return depthOf(e) >= packRead })
	a.checkLocks(ctx, &r.Outcome)
	found := a.link(ctx, &r.Outcome, whole, o)
	a.summariseLedger(r)
	links := a.byFirstAnchor(found)
	a.summariseChains(r, links)
	r.LongestDelay = a.longestDelay(ctx, links)
	a.checkActivity(r, o, links, whole)
	switch {
	case o.Quick:
		r.note(newFinding(KindScope, "quick", "no pack was read: the anchors and the links between segments were checked, and the records were not"))
	case checkedTo >= 0:
		r.note(newFinding(KindScope, "incremental", "the packs up to entry %d were checked in an earlier run; of those, only that they exist was checked now", checkedTo))
	}
	r.decide(a.settings.Accept)

	if head := a.trustedHead(); head != nil && continues {
		seen.advance(ctx, r, *head)
		if !o.Quick && whole && packsAreSound(r) {
			checked.advance(ctx, r, *head)
		}
		r.decide(a.settings.Accept)
	}
	return r, found
}

// depthFor says how far into each batch these options go.
func (a *Archive) depthFor(o Options, checkedTo int64) func(*entry) depth {
	var longest time.Duration
	for _, d := range o.Expect {
		longest = max(longest, d)
	}
	recent := a.settings.Now().Add(-longest)
	return func(e *entry) depth {
		switch {
		case o.Quick:
			return manifestRead
		case len(o.Expect) > 0 && (e.Index > checkedTo || e.proved.After(recent)):
			return runsDescribed
		case e.Index > checkedTo:
			return packRead
		}
		return packFound
	}
}

// packsAreSound reports whether a later run may skip the packs of this one.
func packsAreSound(r *Report) bool {
	// An entry that does not count today, under an old trust file for one, may
	// count tomorrow, and its pack has not been read.
	return !slices.ContainsFunc(slices.Concat(r.Findings, r.Unchecked), func(f Finding) bool {
		harmless := slices.Contains([]Kind{KindGap, KindFork, KindStale, KindSilentAgent, KindBrokenSegment, KindLock, KindHold}, f.Kind)
		return !harmless && (f.Accepted == "" || f.Kind == KindCold)
	})
}

const verifierRole = "verifier"

// remembered is one head that the verifier keeps between runs.
type remembered struct {
	memory ledger.Memory
	heads  []anchor.Head
}

func (a *Archive) recall(ctx context.Context, out *Outcome, state blobstore.Store, role string) remembered {
	memory := ledger.NewMemory(state, a.reader.Trust.Archive, role)
	heads, err := memory.Recall(ctx)
	if err != nil {
		out.stateFault(err)
		return remembered{}
	}
	return remembered{memory, heads}
}

func (m remembered) advance(ctx context.Context, r *Report, head anchor.Head) {
	if err := m.memory.Remember(ctx, head, m.heads); err != nil {
		r.stateFault(err)
	}
}

func (o *Outcome) stateFault(err error) {
	f := newFinding(KindUnreachable, "state", "%v", err)
	f.Advice = "give --state a folder or bucket that can be written, or --state none with --head"
	o.unknown(f)
}
