package verify

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/holdfast-audit/holdfast/anchor"
	"github.com/holdfast-audit/holdfast/blobstore"
	"github.com/holdfast-audit/holdfast/chain"
)

// Notice is how long before a lock or a certificate ends [Archive.Status] warns of it.
const Notice = 90 * 24 * time.Hour

// The kinds of a [Warning].
const (
	KindLockLapses      Kind = "lock-lapses"
	KindCertificateEnds Kind = "certificate-ends"
)

// Status is what the ledger alone says of an archive. It is no verdict on the records.
type Status struct {
	Archive      chain.Hash   `json:"archive"`
	Head         *anchor.Head `json:"head"`
	NewestAnchor time.Time    `json:"newestAnchor,omitzero"`
	// CertificateExpires is when the first certificate behind the newest anchor ends.
	CertificateExpires time.Time `json:"certificateExpires,omitzero"`
	// Key is the one that writers are to sign with.
	Key chain.Hash `json:"key,omitzero"`

	Entries  int `json:"entries"`
	Unsealed int `json:"unsealed"`
	// Packs, PackBytes and Segments count all that was committed, repeats and expired packs too.
	Packs       int    `json:"packs"`
	PackBytes   int64  `json:"packBytes"`
	Segments    int64  `json:"segments"`
	Quarantined int    `json:"quarantined"`
	Holds       []Hold `json:"holds"`

	Warnings []Warning `json:"warnings"`
	// Ledger has what is wrong with the entries themselves.
	Ledger    Outcome   `json:"ledger"`
	CheckedAt time.Time `json:"checkedAt"`
}

// Warning is something to be done before a date.
type Warning struct {
	Kind    Kind      `json:"kind"`
	Date    time.Time `json:"date"`
	Message string    `json:"message"`
	Advice  string    `json:"advice"`
}

// Status reads the ledger, and no manifest or pack. It fails if that is out of reach.
func (a *Archive) Status(ctx context.Context) (*Status, error) {
	s := &Status{Warnings: []Warning{}}
	if err := a.loadLedger(ctx, &s.Ledger); err != nil {
		return nil, err
	}
	var r Report
	a.summariseLedger(&r)
	s.Ledger.merge(&r.Outcome)
	s.Ledger.decide(a.settings.Accept)
	s.Archive, s.Head, s.NewestAnchor, s.CheckedAt = r.Archive, r.Head, r.NewestAnchor, r.CheckedAt
	s.Entries, s.Unsealed, s.Packs, s.Holds = r.Entries, r.Unsealed, r.Packs.Total, a.holds()
	quarantined := map[anchor.Object]bool{}
	for _, e := range a.entries {
		if e.batch != nil {
			s.PackBytes, s.Segments = s.PackBytes+e.batch.Pack.Size, s.Segments+e.batch.Segments.Size
		}
		for _, q := range e.quarantined {
			quarantined[q.Object] = true
		}
	}
	s.Quarantined = len(quarantined)
	a.warnOfLapse(s)
	head := a.trustedHead()
	if head == nil {
		return s, nil
	}
	newest := a.entryAt(head.Index)
	if s.CertificateExpires = newest.expires; newest.expires.Sub(s.CheckedAt) < Notice {
		s.Warnings = append(s.Warnings, Warning{
			KindCertificateEnds, newest.expires,
			fmt.Sprintf("a certificate behind the newest timestamp %s %s", tense(newest.expires, s.CheckedAt, "ends on", "ended on"), date(newest.expires)),
			"anchor a `holdfast heartbeat` with an authority whose certificates last longer; it renews every entry before it",
		})
	}
	var err error
	s.Key, err = a.keyAfter(ctx, newest)
	return s, err
}

// keyAfter returns the key that the entries after this one are to have.
func (a *Archive) keyAfter(ctx context.Context, e *entry) (chain.Hash, error) {
	if e.kind == anchor.KindRotate {
		slot, err := a.reader.Read(ctx, e.Index)
		if err != nil {
			return chain.Hash{}, err
		} else if slot.Head == e.Head {
			return slot.Anchor.Rotate.NewKey.ID(), nil
		}
	}
	return e.key.PublicKey.ID(), nil
}

// warnOfLapse looks for entries and manifests whose locks end soon, and sooner
// than a pack that needs them: their own, or any later one.
func (a *Archive) warnOfLapse(s *Status) {
	var needed, first time.Time
	var indefinitely bool
	var lapsing int
	for _, e := range slices.Backward(a.entries) {
		if e.batch != nil && !a.expired(e, s.CheckedAt) {
			expiry := a.custody.PackTerms(e.Index, e.retention).Expiry()
			indefinitely = indefinitely || expiry.IsZero() || len(a.custody.HoldsOn(e.Index)) > 0
			if expiry.After(needed) {
				needed = expiry
			}
		}
		locks := slices.DeleteFunc(a.custody.EntryTerms(e.Index, e.retention), func(r anchor.Retention) bool {
			return blobstore.Lock{Mode: blobstore.Mode(r.Lock)}.IsZero()
		})
		if len(locks) == 0 {
			continue
		}
		if until := locks.Until(); until.Sub(s.CheckedAt) < Notice && (indefinitely || until.Before(needed)) {
			if lapsing++; first.IsZero() || until.Before(first) {
				first = until
			}
		}
	}
	if lapsing == 0 {
		return
	}
	// One more extension should not be due the next day.
	to := slices.MaxFunc([]time.Time{needed, s.CheckedAt.AddDate(1, 0, 0)}, time.Time.Compare).AddDate(0, 0, 1)
	s.Warnings = append(s.Warnings, Warning{
		KindLockLapses, first,
		fmt.Sprintf("the locks of %s %s %s, and packs that are kept longer need them",
			plural(lapsing, "entry", "entries"), tense(first, s.CheckedAt, "lapse from", "have been lapsing since"), date(first)),
		fmt.Sprintf("run `holdfast retain --ledger --to %s`, which extends entries and manifests and no pack", to.UTC().Format(time.DateOnly)),
	})
}

func tense(t, now time.Time, future, past string) string {
	if t.After(now) {
		return future
	}
	return past
}
