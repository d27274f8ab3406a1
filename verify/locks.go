package verify

import (
	"context"
	"errors"
	"iter"
	"slices"
	"time"

	"github.com/holdfast-audit/holdfast/blobstore"
	"github.com/holdfast-audit/holdfast/internal/format"
	"github.com/holdfast-audit/holdfast/internal/ledger"
	"github.com/holdfast-audit/holdfast/internal/parallel"
)

// object is one of an entry's three objects.
type object struct {
	*entry
	state *stored
}

func (o object) isPack() bool { return o.batch != nil && o.state == &o.batch.pack }

func (o object) key() string {
	switch {
	case o.state == &o.stored:
		return format.EntryKey(o.Index)
	case o.isPack():
		return o.batch.packKey()
	}
	return o.batch.manifestKey()
}

// objects yields what valid entries have in the store, as far as it was seen.
func (a *Archive) objects() iter.Seq[object] {
	return func(yield func(object) bool) {
		for _, e := range a.entries {
			states := []*stored{&e.stored}
			if e.batch != nil {
				states = append(states, &e.batch.manifest, &e.batch.pack)
			}
			for _, state := range states {
				if e.kind != "" && state.present && !yield(object{e, state}) {
					return
				}
			}
		}
	}
}

func (a *Archive) termsOf(o object) ledger.Terms {
	if o.isPack() {
		return a.custody.PackTerms(o.Index, o.retention)
	}
	return a.custody.EntryTerms(o.Index, o.retention)
}

// checkLocks holds what the store says of each object against what was signed.
func (a *Archive) checkLocks(ctx context.Context, out *Outcome) {
	features, err := a.reader.Store.Features(ctx)
	if err != nil {
		out.unreachable(err)
		return
	}
	now := a.settings.Now()
	var suspects []object
	for o := range a.objects() {
		if a.checkVersions(out, o); a.lockFault(o, now) != nil {
			suspects = append(suspects, o)
		}
	}
	if len(suspects) > 0 && !features.Locks {
		out.note(newFinding(KindLock, nil, "this store has no locks, so nothing here enforces the retention or the holds signed for %s", plural(len(suspects), "object", "objects")))
		return
	}
	// A lock is set before the statement that asks for it, but this view may have
	// seen the object earlier than that. Only a second look counts.
	lookAgain := func(o object) error {
		info, err := a.reader.Store.Stat(ctx, o.key())
		if fresh := storedAs(info); err == nil {
			o.state.lockedUntil, o.state.compliance, o.state.hold = fresh.lockedUntil, fresh.compliance, fresh.hold
		}
		return err
	}
	for err := range parallel.Map(slices.Values(suspects), ledger.Requests, lookAgain, nil) {
		if err != nil && !errors.Is(err, blobstore.ErrNotFound) {
			out.unreachable(err)
			return
		}
	}
	released, err := a.releasedSince(ctx, suspects)
	if err != nil {
		out.unreachable(err)
		return
	}
	for _, o := range suspects {
		if f := a.lockFault(o, now); f != nil && (f.Kind != KindHold || !released) {
			out.fail(*f)
		}
	}
}

// releasedSince reports whether a hold was released after this view's end. A
// flag is cleared after its release is committed, so it may be clear by right.
func (a *Archive) releasedSince(ctx context.Context, suspects []object) (bool, error) {
	if !slices.ContainsFunc(suspects, func(o object) bool { return o.isPack() && !o.state.hold && len(a.custody.HoldsOn(o.Index)) > 0 }) {
		return false, nil
	}
	for slot, err := range a.reader.Scan(ctx, a.nextIndex(), 1) {
		if err != nil {
			return false, err
		}
		if statement, _ := a.judge(slot); statement != nil && statement.Release != nil {
			return true, nil
		}
	}
	return false, nil
}

// lockFault returns what is wrong with an object's lock or hold flag, if anything.
func (a *Archive) lockFault(o object, now time.Time) *Finding {
	got := o.state.lock()
	for _, term := range a.termsOf(o) {
		want := blobstore.Lock{Mode: blobstore.Mode(term.Lock), Until: term.Until}
		if want.IsZero() || now.After(want.Until) || got.Covers(want) {
			continue
		}
		has := "no lock"
		if !got.IsZero() {
			has = "a " + string(got.Mode) + " lock until " + date(got.Until)
		}
		f := newFinding(KindLock, o.key(), "%s has %s, and a %s lock until %s was signed", o.key(), has, want.Mode, date(want.Until)).at(o.Index, o.key())
		return &f
	}
	if o.isPack() && !o.state.hold {
		if holds := a.custody.HoldsOn(o.Index); len(holds) > 0 {
			f := newFinding(KindHold, o.key(), "%s is under hold %q, and the store has no hold on it", o.key(), holds[0]).at(o.Index, o.key())
			return &f
		}
	}
	return nil
}

// checkVersions reports what was laid over an original on a versioned store.
func (a *Archive) checkVersions(out *Outcome, o object) {
	if o.state.overwritten {
		out.fail(newFinding(KindOverwritten, o.key(), "%s was overwritten with other content", o.key()).at(o.Index, o.key()))
	}
	if o.state.deletedAt == 0 {
		return
	}
	at := time.Unix(o.state.deletedAt, 0)
	if o.isPack() && !o.retention.Until.IsZero() && !at.Before(o.retention.Until) {
		// A lifecycle rule marks a pack at its first date, whatever keeps it longer.
		out.note(newFinding(KindDeleteMarker, nil, "some packs have a delete marker from after their first retention date; the originals were read"))
		return
	}
	out.fail(newFinding(KindDeleteMarker, o.key(), "%s is hidden by a delete marker", o.key()).at(o.Index, o.key()))
}
