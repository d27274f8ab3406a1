package pipeline

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/holdfast-audit/holdfast/anchor"
	"github.com/holdfast-audit/holdfast/blobstore"
	"github.com/holdfast-audit/holdfast/chain"
	"github.com/holdfast-audit/holdfast/internal/format"
	"github.com/holdfast-audit/holdfast/internal/ledger"
)

// Receipt says that a statement is in the ledger.
type Receipt struct {
	Head anchor.Head `json:"head"`
	// Anchored is the time that the authorities attest.
	Anchored time.Time      `json:"anchored"`
	Stamps   []anchor.Stamp `json:"stamps"`
}

// object is something that must be durable before the statement that names it.
type object struct {
	key      string
	digest   chain.Hash
	body     *io.SectionReader
	unlocked bool
}

func newNonce() (nonce chain.Hash) {
	rand.Read(nonce[:])
	return nonce
}

// commit is the one way into the ledger. A statement that names no seen head
// gets the newest, and it is kept for at least as long as the writer's policy
// says. After an error the statement may yet be in the ledger.
func (w *Writer) commit(ctx context.Context, s anchor.Statement, objects ...object) (*Receipt, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	s.Retention = strongest(s.Retention, w.policy.from(w.config.Now()))

	// A crash from here on leaves objects that no entry names. Readers never look
	// for those, and the batch is done again under a new nonce.
	if err := w.storeAll(ctx, objects, s.Retention); err != nil {
		return nil, err
	}

	// A crash here costs a token, and leaves nothing more behind.
	var envelope *anchor.Envelope
	var sealed *anchor.Anchor
	err := w.retry(ctx, "anchoring", func() (err error) {
		// The wait can be long, and the head must be fresh when it is signed.
		if err := w.config.Authorities.Wait(ctx); err != nil {
			return err
		}
		if err := w.catchUp(ctx, nil); err != nil {
			return err
		}
		statement := s
		if statement.Seen == nil {
			statement.Seen = new(w.sound)
		} else if statement.Seen.Index >= w.next.Index {
			return errMissing(w.next.Index, statement.Seen.Index)
		}
		envelope, sealed, err = w.notary.Seal(ctx, statement)
		return err
	})
	if err != nil {
		return nil, err
	}

	// Creating the entry is the commit. A crash after it leaves messages
	// unacknowledged; they come again, and readers count their records once.
	err = w.retry(ctx, "committing", func() error {
		for {
			won, err := w.offer(ctx, envelope, s.Retention)
			if won || err != nil {
				return err
			}
			if err := w.catchUp(ctx, nil); err != nil {
				return err
			}
		}
	})
	if err != nil {
		return nil, err
	}
	w.unsealed = w.sound.Index > sealed.Seen.Index+1
	w.saw(w.sound, sealed)
	if err := w.remember(ctx); err != nil {
		w.config.Log.Warn("committed, but the head was not remembered", "error", err)
	}
	return &Receipt{w.sound, sealed.Time, sealed.Stamps}, nil
}

// offer tries the next slot. After an unclear result the writer stays
// where it is, so the next offer finds out whose bytes that slot has: a
// statement moves on only from a slot that is known to hold something else.
func (w *Writer) offer(ctx context.Context, envelope *anchor.Envelope, retention anchor.Retention) (won bool, err error) {
	entry := format.Entry{Place: w.next, Envelope: *envelope}
	text, err := entry.Marshal()
	if err != nil {
		return false, fmt.Errorf("%w: %w", ErrSettings, err)
	}
	ours := anchor.Head{Index: entry.Index, Hash: sha256.Sum256(text)}
	err = w.config.Store.Create(ctx, format.EntryKey(entry.Index), section(text), lockFor(retention, w.config.Now()))
	if errors.Is(err, blobstore.ErrExists) {
		var slot *ledger.Slot
		if slot, err = w.reader.Read(ctx, entry.Index); err == nil && slot.Head != ours {
			return false, nil
		}
	}
	if err != nil {
		return false, err
	}
	w.next, w.sound = entry.Next(ours.Hash), ours
	return true, nil
}

func (w *Writer) storeAll(ctx context.Context, objects []object, retention anchor.Retention) error {
	return inParallel(ctx, objects, func(ctx context.Context, o object) error {
		return w.retry(ctx, "storing "+o.key, func() error { return w.store(ctx, o, retention) })
	})
}

// inParallel makes a store request for each item, and stops at the first error.
func inParallel[T any](ctx context.Context, items []T, request func(context.Context, T) error) error {
	group, inner := errgroup.WithContext(ctx)
	group.SetLimit(ledger.Requests)
	for _, item := range items {
		if inner.Err() != nil {
			break
		}
		group.Go(func() error { return request(inner, item) })
	}
	return cmp.Or(group.Wait(), ctx.Err())
}

// store creates an object, or finds that an earlier attempt did.
func (w *Writer) store(ctx context.Context, o object, retention anchor.Retention) error {
	if o.unlocked {
		retention = anchor.Retention{}
	}
	err := w.config.Store.Create(ctx, o.key, io.NewSectionReader(o.body, 0, o.body.Size()), lockFor(retention, w.config.Now()))
	if !errors.Is(err, blobstore.ErrExists) {
		return err
	}
	digest, err := w.reader.Digest(ctx, o.key, o.body.Size())
	if errors.Is(err, blobstore.ErrCold) {
		return nil // an old copy of a quarantined message, which no retry would warm
	} else if err == nil && digest != o.digest {
		return fmt.Errorf("%w: %s exists with other content than its name says", ErrLedger, o.key)
	}
	return err
}

func section(b []byte) *io.SectionReader {
	return io.NewSectionReader(bytes.NewReader(b), 0, int64(len(b)))
}
