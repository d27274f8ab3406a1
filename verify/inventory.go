package verify

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/holdfast-audit/holdfast/anchor"
	"github.com/holdfast-audit/holdfast/internal/ledger"
	"github.com/holdfast-audit/holdfast/internal/parallel"
)

// Inventory is what the ledger says must be kept, and for how long.
type Inventory struct {
	// Head is the newest entry under a trusted key. Entries has the valid ones up to it.
	Head    anchor.Head
	Entries []Stock
	Holds   []Hold
	// Lost has the findings of entries that are missing or were replaced. Any may
	// have been a batch, whose pack is then not among Entries.
	Lost []Finding
}

// Stock is one entry and its objects.
type Stock struct {
	Index int64
	// Manifest and Pack are keys in the store, or empty unless the entry is a batch.
	Manifest, Pack string
	// EntryTerms has the retentions that were signed for the entry and its
	// manifest: their own first, which may be zero, and then each extension.
	EntryTerms, PackTerms []anchor.Retention
	// Holds names those in force on the pack.
	Holds []string
}

// Hold is a name under which packs are held.
type Hold struct {
	Name string `json:"name"`
	// Reason is the latest that was given. Entry and PlacedAt are those of the first statement.
	Reason   string    `json:"reason,omitempty"`
	Entry    int64     `json:"entry"`
	PlacedAt time.Time `json:"placedAt"`
	Packs    int       `json:"packs"`
}

// Inventory reads the ledger and nothing else. Findings do not stop it,
// since a damaged archive must be kept too.
func (a *Archive) Inventory(ctx context.Context) (*Inventory, error) {
	if err := a.loadLedger(ctx, new(Outcome)); err != nil {
		return nil, err
	}
	head := a.trustedHead()
	if head == nil {
		return nil, fmt.Errorf("a valid entry is %w; check the store's address and the trust file", ErrNoMatch)
	}
	inventory := &Inventory{Head: *head, Holds: a.holds()}
	for _, f := range a.lasting.Findings {
		if f.Kind == KindMissingEntry || f.Kind == KindBrokenLink {
			inventory.Lost = append(inventory.Lost, f)
		}
	}
	for _, e := range a.entries {
		if e.kind == "" || e.Index > head.Index {
			continue
		}
		s := Stock{Index: e.Index, EntryTerms: a.custody.EntryTerms(e.Index, e.retention)}
		if e.batch != nil {
			s.Manifest, s.Pack = e.batch.manifestKey(), e.batch.packKey()
			s.PackTerms, s.Holds = a.custody.PackTerms(e.Index, e.retention), a.custody.HoldsOn(e.Index)
		}
		inventory.Entries = append(inventory.Entries, s)
	}
	return inventory, nil
}

// loadLedger brings the entries up to date, and fails unless all could be reached.
func (a *Archive) loadLedger(ctx context.Context, out *Outcome) error {
	a.load(ctx, out, plan{depthOf: uniform(entryOnly)})
	return out.outage(ctx)
}

// outage returns the first thing that was out of reach, as an error.
func (o *Outcome) outage(ctx context.Context) error {
	if i := slices.IndexFunc(o.Unchecked, func(f Finding) bool { return f.Kind == KindUnreachable }); i >= 0 && ctx.Err() == nil {
		return errors.New(o.Unchecked[i].Message)
	}
	return ctx.Err()
}

// holds returns the names in force, oldest first.
func (a *Archive) holds() []Hold {
	holds, position := []Hold{}, map[string]int{}
	for _, h := range a.custody.Holds() {
		if _, ok := position[h.Name]; !ok {
			position[h.Name], holds = len(holds), append(holds, Hold{Name: h.Name, Entry: h.Entry, PlacedAt: h.PlacedAt})
		}
		if h.Reason != "" {
			holds[position[h.Name]].Reason = h.Reason
		}
	}
	for _, e := range a.entries {
		if e.batch != nil {
			for _, name := range a.custody.HoldsOn(e.Index) {
				holds[position[name]].Packs++
			}
		}
	}
	return holds
}

// Packs returns the entries whose packs may have selected records, ascending:
// those that exist, cold ones too, and the number that are gone. A pack whose
// manifest is lost may have any record, so every selection includes it.
func (a *Archive) Packs(ctx context.Context, s Selection) (existing []int64, gone int, err error) {
	var out Outcome
	chosen := map[*entry]bool{}
	if s == (Selection{}) {
		err = a.loadLedger(ctx, &out)
	} else {
		var sel *selected
		if sel, err = a.choose(ctx, &out, s); err == nil {
			err = out.outage(ctx)
			for _, span := range sel.spans {
				chosen[a.sites[span].entry] = true
			}
		}
	}
	if err != nil {
		return nil, 0, err
	}
	entries := slices.DeleteFunc(slices.Clone(a.entries), func(e *entry) bool {
		return e.batch == nil || s != (Selection{}) && e.batch.listed && !chosen[e]
	})
	for err := range parallel.Map(slices.Values(entries), ledger.Requests, func(e *entry) error { return a.findPack(ctx, e) }, nil) {
		if err != nil {
			return nil, 0, err
		}
	}
	for _, e := range entries {
		if e.batch.pack.present {
			existing = append(existing, e.Index)
		}
	}
	return existing, len(entries) - len(existing), nil
}

// EverHeld returns the entries whose packs were placed under this name at any
// time, released or not, ascending.
func (a *Archive) EverHeld(ctx context.Context, name string) (packs []int64, err error) {
	if err := a.loadLedger(ctx, new(Outcome)); err != nil {
		return nil, err
	}
	var placed [][]anchor.Range
	for _, e := range a.entries {
		if e.kind != anchor.KindHold {
			continue
		}
		slot, err := a.reader.Read(ctx, e.Index)
		if err != nil {
			return nil, err
		}
		if s := slot.Anchor; slot.Head == e.Head && s != nil && s.Hold.Name == name {
			placed = append(placed, s.Hold.Packs)
		}
	}
	for _, e := range a.entries {
		if e.batch != nil && slices.ContainsFunc(placed, func(ranges []anchor.Range) bool { return ledger.Covers(ranges, e.Index) }) {
			packs = append(packs, e.Index)
		}
	}
	return packs, nil
}
