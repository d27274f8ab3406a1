// Package faulty makes stores and networks fail on demand. It links no cloud SDK.
package faulty

import (
	"context"
	"errors"
	"io"
	"iter"
	"slices"
	"sync"

	"github.com/holdfast-audit/holdfast/blobstore"
)

// ErrInjected is the error of every call that was made to fail.
var ErrInjected = errors.New("injected fault")

// Fault is a way for a write to fail.
type Fault string

const (
	// Lost is a write that never reaches the store.
	Lost Fault = "lost"
	// ReportedLost is a write that is done, but whose reply never arrives.
	ReportedLost Fault = "done but reported lost"
)

// Faults lists every Fault, for tests that try each.
var Faults = []Fault{Lost, ReportedLost}

// Store is a blobstore.Store that counts calls and fails the chosen ones. Its
// writes are Create, Extend, SetHold and Delete.
type Store struct {
	blobstore.Store

	mu     sync.Mutex
	writes []string
	reads  int
	faults map[int]Fault
	down   bool
}

// Wrap returns a Store that passes everything on to s until told otherwise.
func Wrap(s blobstore.Store) *Store { return &Store{Store: s, faults: map[int]Fault{}} }

// FailWrite makes the nth write since Wrap fail, counting from 1.
func (s *Store) FailWrite(n int, fault Fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.faults[n] = fault
}

// SetDown starts or ends an outage, in which every call fails.
func (s *Store) SetDown(down bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.down = down
}

// Writes returns the writes tried so far, each in the form "Create a/b".
func (s *Store) Writes() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.writes)
}

// Reads returns the number of calls of Get, GetRange, Stat and List so far.
func (s *Store) Reads() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.reads
}

func (s *Store) write(call string, do func() error) error {
	s.mu.Lock()
	s.writes = append(s.writes, call)
	fault, down := s.faults[len(s.writes)], s.down
	s.mu.Unlock()
	if down || fault == Lost {
		return ErrInjected
	}
	if err := do(); fault != ReportedLost {
		return err
	}
	return ErrInjected
}

func (s *Store) read() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.reads++
	if s.down {
		return ErrInjected
	}
	return nil
}

// Create is a write.
func (s *Store) Create(ctx context.Context, key string, body *io.SectionReader, lock blobstore.Lock) error {
	return s.write("Create "+key, func() error { return s.Store.Create(ctx, key, body, lock) })
}

// Extend is a write.
func (s *Store) Extend(ctx context.Context, key string, lock blobstore.Lock) error {
	return s.write("Extend "+key, func() error { return s.Store.Extend(ctx, key, lock) })
}

// SetHold is a write.
func (s *Store) SetHold(ctx context.Context, key string, on bool) error {
	return s.write("SetHold "+key, func() error { return s.Store.SetHold(ctx, key, on) })
}

// Delete is a write.
func (s *Store) Delete(ctx context.Context, key string) error {
	return s.write("Delete "+key, func() error { return s.Store.Delete(ctx, key) })
}

// Get is a read.
func (s *Store) Get(ctx context.Context, key string) (*blobstore.Object, error) {
	if err := s.read(); err != nil {
		return nil, err
	}
	return s.Store.Get(ctx, key)
}

// GetRange is a read.
func (s *Store) GetRange(ctx context.Context, key string, offset, length int64) (io.ReadCloser, error) {
	if err := s.read(); err != nil {
		return nil, err
	}
	return s.Store.GetRange(ctx, key, offset, length)
}

// Stat is a read.
func (s *Store) Stat(ctx context.Context, key string) (blobstore.Info, error) {
	if err := s.read(); err != nil {
		return blobstore.Info{}, err
	}
	return s.Store.Stat(ctx, key)
}

// List is a read.
func (s *Store) List(ctx context.Context, dir string) iter.Seq2[string, error] {
	if err := s.read(); err != nil {
		return func(yield func(string, error) bool) { yield("", err) }
	}
	return s.Store.List(ctx, dir)
}
