package ledger

import (
	"slices"
	"sort"
	"time"

	"github.com/holdfast-audit/holdfast/anchor"
)

// Custody is what the hold, release and retain statements so far add up to.
// The zero value is ready to use.
type Custody struct {
	holds   []Hold
	retains []retain
}

// Hold is one hold statement that has not been released.
type Hold struct {
	anchor.Hold
	Entry    int64
	PlacedAt time.Time
}

type retain struct {
	anchor.Retain
	seen int64
}

// Apply takes each valid entry, in the ledger's order.
func (c *Custody) Apply(index int64, a *anchor.Anchor) {
	switch a.Kind {
	case anchor.KindHold:
		c.holds = append(c.holds, Hold{*a.Hold, index, a.SignedAt})
	case anchor.KindRelease:
		// A release cannot end a hold that its writer did not know of.
		c.holds = slices.DeleteFunc(c.holds, func(h Hold) bool { return h.Name == a.Release.Name && h.Entry <= a.Seen.Index })
	case anchor.KindRetain:
		c.retains = append(c.retains, retain{*a.Retain, a.Seen.Index})
	}
}

// Holds returns the holds in force, oldest first. Several may share a name.
func (c *Custody) Holds() []Hold { return slices.Clone(c.holds) }

// HoldsOn returns the names of the holds in force on an entry's pack.
func (c *Custody) HoldsOn(index int64) (names []string) {
	for _, h := range c.holds {
		if Covers(h.Packs, index) && !slices.Contains(names, h.Name) {
			names = append(names, h.Name)
		}
	}
	return names
}

// Terms are the retentions that were signed for an object: its own statement's
// first, which may be zero, and then each extension.
type Terms []anchor.Retention

// PackTerms returns the terms of an entry's pack.
func (c *Custody) PackTerms(index int64, own anchor.Retention) Terms {
	return c.terms(own, func(r *retain) bool { return Covers(r.Packs, index) })
}

// EntryTerms returns the terms of an entry and of its manifest.
func (c *Custody) EntryTerms(index int64, own anchor.Retention) Terms {
	return c.terms(own, func(r *retain) bool { return index <= r.seen })
}

func (c *Custody) terms(own anchor.Retention, applies func(*retain) bool) Terms {
	terms := Terms{own}
	for i := range c.retains {
		if applies(&c.retains[i]) {
			terms = append(terms, c.retains[i].Retention)
		}
	}
	return terms
}

// Until returns the latest date among the terms, or zero if there is none.
func (t Terms) Until() time.Time {
	return slices.MaxFunc(t, func(a, b anchor.Retention) int { return a.Until.Compare(b.Until) }).Until
}

// Expiry returns the last instant at which a pack must exist. It is zero if the
// pack was stored with no date: an extension cannot shorten "for ever".
func (t Terms) Expiry() time.Time {
	if t[0].Until.IsZero() {
		return time.Time{}
	}
	return t.Until()
}

// Covers reports whether ascending ranges contain an index.
func Covers(ranges []anchor.Range, index int64) bool {
	i := sort.Search(len(ranges), func(i int) bool { return ranges[i][1] >= index })
	return i < len(ranges) && ranges[i][0] <= index
}
