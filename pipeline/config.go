package pipeline

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/holdfast-audit/holdfast/anchor"
	"github.com/holdfast-audit/holdfast/anchor/tsa"
	"github.com/holdfast-audit/holdfast/blobstore"
	"github.com/holdfast-audit/holdfast/internal/period"
)

// Errors that no retry cures. Any other means that something was out of reach.
var (
	// ErrSettings means that the configuration is wrong.
	ErrSettings = errors.New("bad settings")
	// ErrLedger means that the ledger is not the one that this writer knows, and
	// that writing to it would bury the evidence.
	ErrLedger = errors.New("refusing this ledger")
	// ErrKeyRetired means that the signing key has been rotated out.
	ErrKeyRetired = errors.New("the signing key is retired")
)

// Forever as [Config.Attempts] retries until the context ends.
const Forever = -1

// Config is what a writer needs. The first four are required.
type Config struct {
	Store       blobstore.Store
	Trust       *anchor.Trust
	Signer      *anchor.Signer
	Authorities *tsa.Pool

	// Retain is how long new objects must be kept, such as "7y", and Lock is what
	// enforces it. Each defaults to what [Init] was given; Lock, failing that, to
	// compliance. Without a period, objects are not locked and never expire.
	Retain string
	Lock   blobstore.Mode

	// State, outside the archive, remembers the last head, so that a ledger whose
	// tail was cut is refused. Nil remembers it only in this process.
	State blobstore.Store
	// Attempts is how often a step is tried before an outage is an error. Zero is 3.
	Attempts int
	// Now is the clock; nil is [time.Now].
	Now func() time.Time
	// Log gets what no call returns; nil is [slog.Default].
	Log *slog.Logger
}

func (c Config) withDefaults() Config {
	c.Attempts, c.Log = cmp.Or(c.Attempts, 3), cmp.Or(c.Log, slog.Default())
	if c.Now == nil {
		c.Now = time.Now
	}
	return c
}

// policy is the retention of new objects. The zero value is none.
type policy struct {
	period period.Period
	lock   blobstore.Mode
}

func newPolicy(retain string, lock blobstore.Mode) (policy, error) {
	switch {
	case lock != "" && lock != blobstore.None && lock != blobstore.Governance && lock != blobstore.Compliance:
		return policy{}, fmt.Errorf("%w: lock %q is not one of compliance, governance and none", ErrSettings, lock)
	case retain == "" && lock != "" && lock != blobstore.None:
		return policy{}, fmt.Errorf("%w: a %s lock needs a period, such as --retain 7y", ErrSettings, lock)
	case retain == "":
		return policy{}, nil
	}
	p, err := period.Parse(retain)
	if err == nil && p.Duration() <= 0 {
		err = fmt.Errorf("a retention of %s would let every pack expire at once", retain)
	}
	if err != nil {
		return policy{}, fmt.Errorf("%w: %w", ErrSettings, err)
	}
	return policy{p, cmp.Or(lock, blobstore.Compliance)}, nil
}

// from returns the retention of objects that are created now.
func (p policy) from(now time.Time) anchor.Retention {
	if p.lock == "" {
		return anchor.Retention{}
	}
	return retentionTo(p.period.After(now), p.lock)
}

func retentionTo(until time.Time, lock blobstore.Mode) anchor.Retention {
	// Stores keep whole seconds, and the period must not fall short.
	return anchor.Retention{Until: until.UTC().Add(time.Second - 1).Truncate(time.Second), Lock: string(lock)}
}

// strongest returns the least retention that covers all those given.
func strongest(terms ...anchor.Retention) (all anchor.Retention) {
	strength := map[blobstore.Mode]int{blobstore.None: 1, blobstore.Governance: 2, blobstore.Compliance: 3}
	for _, term := range terms {
		if term.Until.After(all.Until) {
			all.Until = term.Until
		}
		if strength[blobstore.Mode(term.Lock)] > strength[blobstore.Mode(all.Lock)] {
			all.Lock = term.Lock
		}
	}
	return all
}

// lockFor returns the lock that enforces a retention. Stores refuse a date in the past.
func lockFor(r anchor.Retention, now time.Time) blobstore.Lock {
	if !r.Until.After(now) {
		return blobstore.Lock{}
	}
	return blobstore.Lock{Mode: blobstore.Mode(r.Lock), Until: r.Until}
}
