package verify

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/holdfast-audit/holdfast/anchor"
	"github.com/holdfast-audit/holdfast/blobstore"
	"github.com/holdfast-audit/holdfast/internal/format"
	"github.com/holdfast-audit/holdfast/internal/ledger"
	"github.com/holdfast-audit/holdfast/internal/parallel"
)

// stored is what the store said of an object. Neither present nor missing
// means that it was not asked. Times are Unix seconds, to keep it small.
type stored struct {
	lockedUntil, deletedAt             int64
	present, missing                   bool
	compliance                         bool
	hold, overwritten, cold, wrongSize bool
}

func storedAs(info blobstore.Info) stored {
	s := stored{present: true, hold: info.Hold, overwritten: info.Overwritten, cold: info.Cold}
	if !info.Lock.IsZero() {
		s.lockedUntil, s.compliance = info.Lock.Until.Unix(), info.Lock.Mode == blobstore.Compliance
	}
	if !info.DeletedAt.IsZero() {
		s.deletedAt = info.DeletedAt.Unix()
	}
	return s
}

func (s stored) lock() blobstore.Lock {
	switch {
	case s.lockedUntil == 0:
		return blobstore.Lock{}
	case s.compliance:
		return blobstore.Lock{Mode: blobstore.Compliance, Until: time.Unix(s.lockedUntil, 0)}
	}
	return blobstore.Lock{Mode: blobstore.Governance, Until: time.Unix(s.lockedUntil, 0)}
}

// expired reports whether an entry's pack may be gone by now.
func (a *Archive) expired(e *entry, now time.Time) bool {
	expiry := a.custody.PackTerms(e.Index, e.retention).Expiry()
	return !expiry.IsZero() && now.After(expiry) && len(a.custody.HoldsOn(e.Index)) == 0
}

// gone reports whether an entry's pack was looked for, and has expired.
func (a *Archive) gone(e *entry) bool { return e.batch.pack.missing && a.expired(e, a.settings.Now()) }

// checkPacksExist reports on the packs that were looked for and cannot be
// read, and returns how many of them have expired.
func (a *Archive) checkPacksExist(out *Outcome, entries []*entry) (expired int) {
	for _, e := range entries {
		switch b := e.batch; {
		case b == nil:
		case a.gone(e):
			expired++
		case b.pack.missing:
			why := "it never expires"
			if holds := a.custody.HoldsOn(e.Index); len(holds) > 0 {
				why = fmt.Sprintf("it is under hold %q", strings.Join(holds, ", "))
			} else if expiry := a.custody.PackTerms(e.Index, e.retention).Expiry(); !expiry.IsZero() {
				why = "it must be kept until " + date(expiry)
			}
			out.fail(newFinding(KindMissingObject, b.packKey(), "the pack of entry %d is missing, and %s", e.Index, why).at(e.Index, b.packKey()))
		case b.pack.wrongSize:
			out.fail(e.damage("pack", b.packKey(), "size", errors.New("its size is not the one that was signed")))
		case b.pack.cold:
			out.unknown(newFinding(KindCold, b.packKey(), "the pack of entry %d is in cold storage, and was not checked", e.Index).at(e.Index, b.packKey()))
		}
	}
	if expired > 0 {
		out.note(newFinding(KindExpired, nil, "%s expired: gone after the signed date and under no hold; the hashes remain anchored", plural(expired, "pack has", "packs have")))
	}
	return expired
}

// checkQuarantine reports what was quarantined, and with read set compares the copies kept.
func (a *Archive) checkQuarantine(ctx context.Context, out *Outcome, read func(*entry) bool) {
	type item struct {
		*entry
		anchor.Quarantined
	}
	var items []item
	for _, e := range a.entries {
		for _, q := range e.quarantined {
			items = append(items, item{e, q})
		}
	}
	check := func(it item) *Outcome {
		var o Outcome
		key := format.QuarantineKey(it.SHA256)
		if it.Reason == anchor.ReasonBroken {
			o.fail(newFinding(KindBrokenSegment, key, "a bundle arrived with broken hashes, and entry %d quarantined it as %s", it.Index, key).at(it.Index, key))
		} else {
			o.note(newFinding(KindQuarantine, key, "entry %d quarantined a message (%.40s) as %s", it.Index, it.Reason, key).at(it.Index, key))
		}
		if !read(it.entry) {
			return &o
		}
		switch digest, err := a.reader.Digest(ctx, key, it.Size); {
		case errors.Is(err, blobstore.ErrNotFound), errors.Is(err, blobstore.ErrCold):
			// It is stored unlocked so that it can be removed: it may hold anything.
			o.note(newFinding(KindQuarantine, facts(key, "gone"), "the quarantined message %s is no longer at hand", key).at(it.Index, key))
		case err != nil:
			o.unreachable(err)
		case digest != it.SHA256:
			o.fail(it.damage("quarantined message", key, digest, errors.New("its SHA-256 is not the one that was signed")))
		}
		return &o
	}
	for o := range parallel.Map(slices.Values(items), ledger.Requests, check, nil) {
		if out.merge(o); len(o.Unchecked) > 0 && len(out.Unchecked) >= maxOutages {
			break
		}
	}
}
