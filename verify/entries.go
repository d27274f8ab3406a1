package verify

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/holdfast-audit/holdfast/anchor"
	"github.com/holdfast-audit/holdfast/blobstore"
	"github.com/holdfast-audit/holdfast/chain"
	"github.com/holdfast-audit/holdfast/internal/format"
	"github.com/holdfast-audit/holdfast/internal/ledger"
)

// readOn follows the ledger from where the view ends to the first empty slot.
func (a *Archive) readOn(ctx context.Context) error {
	ahead := ledger.Requests
	if len(a.entries) > 0 {
		ahead = 4 // few are new, and every read past the end is a wasted request
	}
	for slot, err := range a.reader.Scan(ctx, a.nextIndex(), ahead) {
		if err != nil {
			return err
		}
		a.add(slot)
	}
	return nil
}

// listAhead starts listing the slots that the view lacks, and returns a
// function that waits for them.
func (a *Archive) listAhead(ctx context.Context) func() ([]int64, error) {
	var indexes []int64
	var err error
	floor, done := a.nextIndex(), make(chan struct{})
	go func() {
		defer close(done)
		var index int64
		for index, err = range a.reader.Descending(ctx, floor) {
			indexes = append(indexes, index)
		}
		slices.Reverse(indexes)
	}()
	return func() ([]int64, error) { <-done; return indexes, err }
}

// readBeyond looks at what is listed past the first empty slot. A new statement
// there shows that entries are missing; anything else is junk, and not the head.
func (a *Archive) readBeyond(ctx context.Context, out *Outcome, listed []int64) error {
	probed := int64(-1)
	for _, index := range listed {
		if next := a.nextIndex(); index >= next && probed != next {
			// Writers fill slots in order, so one that is empty after a later one
			// was listed is not merely waiting to be written.
			if err := a.readOn(ctx); err != nil {
				return err
			}
			probed = a.nextIndex()
		}
		next := a.nextIndex()
		if index < next {
			continue
		}
		slot, err := a.reader.Read(ctx, index)
		if errors.Is(err, blobstore.ErrNotFound) {
			continue
		} else if err != nil {
			return err
		}
		if _, invalid := a.judge(slot); invalid != nil && index > next {
			out.fail(*invalid)
			continue
		}
		if index > next {
			a.lasting.fail(a.missingEntries(next, index-1))
		}
		a.add(slot)
	}
	return nil
}

func (a *Archive) missingEntries(first, last int64) Finding {
	what := fmt.Sprintf("entry %d is", first)
	if last > first {
		what = fmt.Sprintf("entries %d to %d are", first, last)
	}
	f := newFinding(KindMissingEntry, facts(a.reader.Trust.Archive, first, last), "%s missing", what).at(first, format.EntryKey(first))
	if first == 0 {
		f.Advice = "check the store's address; if it is right, " + f.Advice
	}
	return f
}

// causes maps the reasons why an entry is invalid to their findings.
var causes = map[error]Kind{
	anchor.ErrForeign:     KindForeignEntry,
	anchor.ErrUnknownKey:  KindUnknownKey,
	anchor.ErrSignature:   KindBadSignature,
	anchor.ErrNewerFormat: KindNewerFormat,
	anchor.ErrUnanchored:  KindUnanchored,
	anchor.ErrKeyWindow:   KindKeyWindow,
	anchor.ErrDistrusted:  KindDistrustedKey,
	ledger.ErrMisplaced:   KindMisplaced,
}

func kindOf(invalid error) Kind {
	for cause, kind := range causes {
		if errors.Is(invalid, cause) {
			return kind
		}
	}
	return KindJunk
}

// judge returns a slot's statement if it counts, given the entries before it.
func (a *Archive) judge(s *ledger.Slot) (*anchor.Anchor, *Finding) {
	refuse := func(kind Kind, why string, args ...any) (*anchor.Anchor, *Finding) {
		f := newFinding(kind, s.Head, "entry %d: "+why, append([]any{s.Index}, args...)...).at(s.Index, format.EntryKey(s.Index))
		return nil, &f
	}
	statement := s.Anchor
	if statement == nil {
		statement = a.reader.Untrusted(s, a.untrusted)
		if statement == nil || statement.Rotate != nil && !a.knows(statement.Rotate.OldKey) {
			return refuse(kindOf(s.Invalid), "%v", s.Invalid)
		}
	}
	if first, ok := a.statements[[16]byte(statement.ID[:])]; ok {
		return refuse(KindRepeated, "repeats the statement of entry %d", first)
	}
	if by, ok := a.retired[statement.Key]; ok {
		return refuse(KindRetiredKey, "signed by key %.16s, which entry %d retired", statement.Key, by)
	}
	return statement, nil
}

func (a *Archive) knows(key chain.Hash) bool {
	return a.reader.Trust.Key(key) != nil || slices.ContainsFunc(a.untrusted, func(k anchor.PublicKey) bool { return k.ID() == key })
}

// add appends a slot to the view.
func (a *Archive) add(s *ledger.Slot) {
	e := &entry{Head: s.Head, stored: storedAs(s.Info)}
	statement, invalid := a.judge(s)
	place := a.next
	a.entries, a.next = append(a.entries, e), place.Next(s.Hash)
	switch {
	case invalid != nil && invalid.Kind == KindNewerFormat:
		a.lasting.unknown(*invalid)
		return
	case invalid != nil:
		a.lasting.fail(*invalid)
		return
	case s.Index > 0:
		a.checkLinks(place, s.Entry.Place, *statement.Seen)
		e.seen = statement.Seen.Index
	}
	// Going on from its own history keeps one fault from being found in every later entry.
	a.next = s.Entry.Next(s.Hash)
	a.statements[[16]byte(statement.ID[:])] = s.Index
	e.kind, e.retention, e.quarantined = statement.Kind, statement.Retention, statement.Quarantine
	e.key, e.independent = a.reader.Trust.Key(statement.Key), statement.Independent
	e.proved, e.covered = statement.Time, statement.Time.IsZero()
	e.expires = slices.MinFunc(statement.Stamps, func(x, y anchor.Stamp) int { return x.Expires.Compare(y.Expires) }).Expires
	if statement.Batch != nil {
		e.batch = &batch{Batch: *statement.Batch, nonce: statement.Nonce}
	}
	if statement.Rotate != nil {
		a.rotate(e, statement.Rotate)
	}
	a.custody.Apply(s.Index, statement)
}

// checkLinks holds the slots in view against what an entry recorded of them.
func (a *Archive) checkLinks(found, recorded format.Place, seen anchor.Head) {
	by, before := recorded.Index, anchor.Head{Index: recorded.Index - 1, Hash: recorded.Previous}
	broken := func(at int64, identity any, what string) {
		a.lasting.fail(newFinding(KindBrokenLink, identity, "%s that entry %d recorded", what, by).at(at, format.EntryKey(at)))
	}
	switch {
	case found.Index != by: // slots are missing, or are not in the proof
	case found.Previous != recorded.Previous:
		broken(before.Index, facts(found, recorded), fmt.Sprintf("entry %d is not the object", before.Index))
	case found != recorded:
		broken(by, facts(found, recorded), fmt.Sprintf("the objects up to entry %d are not those", before.Index))
	}
	if got := a.entryAt(seen.Index); got != nil && got.Head != seen && (seen != before || found.Index != by) {
		broken(seen.Index, facts(got.Head, seen.Hash), fmt.Sprintf("entry %d is not the object", seen.Index))
	}
}

func (a *Archive) rotate(e *entry, r *anchor.Rotate) {
	newKey, how := chain.Hash(r.NewKey.ID()), "the old key signed this"
	if r.Lost {
		how = "the old key was declared lost, and only the new one signed this"
	}
	if e.key != nil {
		a.retired[r.OldKey] = e.Index
	}
	if a.reader.Trust.Key(newKey) == nil {
		a.untrusted = append(a.untrusted, r.NewKey)
		a.lasting.unknown(newFinding(KindOutdatedTrust, e.Head, "the trust file predates entry %d, which rotates to key %.16s (%s); nothing under that key is proved",
			e.Index, newKey, how).at(e.Index, format.EntryKey(e.Index)))
		return
	}
	a.lasting.note(newFinding(KindRotation, e.Head, "entry %d rotates from key %.16s to %.16s; %s", e.Index, r.OldKey, newKey, how).at(e.Index, ""))
}
