// Package ledger reads an archive's entries. Writers and verifiers share it,
// so they agree on what a valid entry is and on where the ledger ends.
package ledger

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"iter"
	"sync/atomic"
	"time"

	"github.com/holdfast-audit/holdfast/anchor"
	"github.com/holdfast-audit/holdfast/blobstore"
	"github.com/holdfast-audit/holdfast/chain"
	"github.com/holdfast-audit/holdfast/internal/format"
	"github.com/holdfast-audit/holdfast/internal/parallel"
)

// Requests is how many requests a reader keeps under way, to hide a store's latency.
const Requests = 32

// ErrMisplaced marks a sound statement in a slot that it does not belong in.
var ErrMisplaced = errors.New("out of place")

// Reader reads the ledger of one archive.
type Reader struct {
	Store   blobstore.Reader
	Trust   *anchor.Trust
	Checker *anchor.Checker
}

// NewReader returns a reader. A nil now is [time.Now].
func NewReader(store blobstore.Reader, trust *anchor.Trust, now func() time.Time) (*Reader, error) {
	checker, err := anchor.NewChecker(trust, now)
	return &Reader{store, trust, checker}, err
}

// Slot is whatever the store has at one index.
type Slot struct {
	anchor.Head
	Info blobstore.Info
	// Entry is nil if the object is not even shaped like one.
	Entry *format.Entry
	// Anchor is set if the entry is valid taken alone, and Invalid if it is not.
	Anchor  *anchor.Anchor
	Invalid error
}

// Read returns one slot, or [blobstore.ErrNotFound].
func (r *Reader) Read(ctx context.Context, index int64) (*Slot, error) {
	object, err := r.Store.Get(ctx, format.EntryKey(index))
	if err != nil {
		return nil, err
	}
	defer object.Close()
	// Junk is known by its first bytes, so its size cannot stall the ledger.
	text, err := io.ReadAll(io.LimitReader(object, format.MaxEntry+1))
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", format.EntryKey(index), err)
	}
	s := r.Check(index, text)
	s.Info = object.Info
	return s, nil
}

// Check judges an object as the slot at an index.
func (r *Reader) Check(index int64, text []byte) *Slot {
	s := &Slot{Head: anchor.Head{Index: index, Hash: sha256.Sum256(text)}}
	if entry, err := format.ParseEntry(text); err != nil {
		s.Invalid = fmt.Errorf("%w: %w", anchor.ErrMalformed, err)
	} else {
		s.Entry = entry
		s.Anchor, s.Invalid = r.placed(s, r.Checker.Check)
	}
	return s
}

// Untrusted returns the statement of a slot that is invalid only for its key,
// if one of these keys or the statement's own made it. See [anchor.Checker.CheckUntrusted].
func (r *Reader) Untrusted(s *Slot, keys []anchor.PublicKey) *anchor.Anchor {
	if !errors.Is(s.Invalid, anchor.ErrUnknownKey) {
		return nil
	}
	a, _ := r.placed(s, func(e *anchor.Envelope) (*anchor.Anchor, error) { return r.Checker.CheckUntrusted(e, keys) })
	return a
}

func (r *Reader) placed(s *Slot, check func(*anchor.Envelope) (*anchor.Anchor, error)) (*anchor.Anchor, error) {
	a, err := check(&s.Entry.Envelope)
	switch {
	case err != nil:
		return nil, err
	case s.Entry.Index != s.Index:
		return nil, fmt.Errorf("%w: it calls itself entry %d", ErrMisplaced, s.Entry.Index)
	case s.Index == 0 && (s.Hash != r.Trust.Genesis || a.Kind != anchor.KindInit):
		return nil, fmt.Errorf("%w: it is not the entry that the trust file pins", ErrMisplaced)
	case s.Index > 0 && (a.Seen == nil || a.Seen.Index >= s.Index):
		return nil, fmt.Errorf("%w: its statement was made for another part of the ledger", ErrMisplaced)
	}
	return a, nil
}

// Has reports whether the ledger still has this very object at its index.
func (r *Reader) Has(ctx context.Context, head anchor.Head) (bool, error) {
	s, err := r.Read(ctx, head.Index)
	if errors.Is(err, blobstore.ErrNotFound) {
		return false, nil
	}
	return err == nil && s.Head == head, err
}

// Scan yields the slots from an index up to the first empty one, in order, with
// up to ahead reads under way. It ends after an error.
func (r *Reader) Scan(ctx context.Context, from int64, ahead int) iter.Seq2[*Slot, error] {
	type result struct {
		slot *Slot
		err  error
	}
	return func(yield func(*Slot, error) bool) {
		var end atomic.Int64 // an index that could not be read, once one is known
		end.Store(-1)
		past := func(i int64) bool { e := end.Load(); return e >= 0 && i > e }
		indexes := func(yield func(int64) bool) {
			for i := from; !past(i) && yield(i); {
				i++
			}
		}
		read := func(i int64) result {
			if past(i) {
				return result{nil, blobstore.ErrNotFound}
			}
			s, err := r.Read(ctx, i)
			if err != nil && !past(i) {
				end.Store(i)
			}
			return result{s, err}
		}
		for res := range parallel.Map(indexes, ahead, read, nil) {
			if errors.Is(res.err, blobstore.ErrNotFound) || !yield(res.slot, res.err) || res.err != nil {
				return
			}
		}
	}
}

// Manifest reads and checks the manifest of a batch.
func (r *Reader) Manifest(ctx context.Context, b *anchor.Batch, nonce chain.Hash) (*format.Manifest, blobstore.Info, error) {
	object, err := r.Store.Get(ctx, format.ManifestKey(b.Manifest.SHA256))
	if err != nil {
		return nil, blobstore.Info{}, err
	}
	defer object.Close()
	m, err := format.ReadManifest(object, b, nonce)
	return m, object.Info, err
}

// Digest returns the SHA-256 of an object that should have this size. It reads
// no further than it takes to tell.
func (r *Reader) Digest(ctx context.Context, key string, size int64) (chain.Hash, error) {
	object, err := r.Store.Get(ctx, key)
	if err != nil {
		return chain.Hash{}, err
	}
	defer object.Close()
	sum := sha256.New()
	_, err = io.Copy(sum, io.LimitReader(object, size+1))
	return chain.Hash(sum.Sum(nil)), err
}
