package verify

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/holdfast-audit/holdfast/anchor"
	"github.com/holdfast-audit/holdfast/blobstore"
	"github.com/holdfast-audit/holdfast/chain"
	"github.com/holdfast-audit/holdfast/internal/format"
	"github.com/holdfast-audit/holdfast/internal/ledger"
)

// Archive is a verifier's view of one archive. It keeps what it has checked, so
// a second call reads only what is new; open it again to check everything
// afresh. It is not safe for concurrent use.
type Archive struct {
	reader   *ledger.Reader
	settings Settings
	// reading bounds the memory of the packs being read, in MiB.
	reading *semaphore.Weighted

	// entries has every slot that belongs to the ledger, ascending.
	entries []*entry
	// next is the place that the slots so far give the one after them.
	next       format.Place
	statements map[[16]byte]int64
	custody    ledger.Custody
	retired    map[chain.Hash]int64
	// untrusted has the keys that rotations brought and the trust lacks.
	untrusted []anchor.PublicKey
	// lasting is what the entries so far have to say, whatever comes after them.
	lasting Outcome

	// spans and sites have one element for each segment of each manifest read.
	spans []chain.Span
	sites []site
	runs  []uint64
	// searched says, of the record that a gap lacks, how many spans were looked
	// through for it, and hosts has the spans where one was found.
	searched map[chain.Hash]int
	hosts    []int
	// agents has the segments in which each agent began a run.
	agents   map[string][]int
	runCache runCache
}

// Settings apply to all that an [Archive] does.
type Settings struct {
	// Accept maps the ids of known findings to the reason for letting them pass.
	Accept map[string]string
	// Now is the clock; nil is [time.Now].
	Now func() time.Time
	// Progress is told how many bytes have been read, from any goroutine. The
	// total is 0 if it is not known.
	Progress func(done, total int64)
}

// Open returns a view of the archive in a store. It reads nothing yet.
func Open(store blobstore.Reader, trust *anchor.Trust, settings Settings) (*Archive, error) {
	if settings.Now == nil {
		settings.Now = time.Now
	}
	if settings.Progress == nil {
		settings.Progress = func(_, _ int64) {}
	}
	reader, err := ledger.NewReader(store, trust, settings.Now)
	if err != nil {
		return nil, err
	}
	return &Archive{
		reader: reader, settings: settings, reading: semaphore.NewWeighted(readBudget),
		statements: map[[16]byte]int64{}, retired: map[chain.Hash]int64{}, agents: map[string][]int{}, searched: map[chain.Hash]int{},
	}, nil
}

// entry is what is kept of a slot. Ledgers are long, so it is small.
type entry struct {
	anchor.Head
	stored stored
	// kind is empty, and so is the rest, if the slot holds no valid entry.
	kind      anchor.Kind
	seen      int64
	retention anchor.Retention
	// key is nil if the trust lacks it: the entry is then followed, not believed.
	key *anchor.TrustedKey
	// proved is the time by which it provably existed, or zero while none is known.
	proved      time.Time
	covered     bool // proved comes from a later entry
	independent bool
	// expires is when the first certificate behind its tokens ends.
	expires     time.Time
	batch       *batch
	quarantined []anchor.Quarantined
}

// site says where a segment is stored.
type site struct {
	id       [16]byte
	entry    *entry
	position int32
	events   bool
}

func siteOf(e *entry, position int, leaf *format.SegmentLeaf) site {
	return site{[16]byte(leaf.ID[:]), e, int32(position), leaf.Events}
}

// entryAt returns the slot with this index, or nil.
func (a *Archive) entryAt(index int64) *entry {
	if i, ok := a.position(index); ok {
		return a.entries[i]
	}
	return nil
}

func (a *Archive) position(index int64) (int, bool) {
	return slices.BinarySearchFunc(a.entries, index, func(e *entry, index int64) int { return cmp.Compare(e.Index, index) })
}

func (a *Archive) nextIndex() int64 {
	if len(a.entries) == 0 {
		return 0
	}
	return a.entries[len(a.entries)-1].Index + 1
}

// load brings the view up to date: the ledger, and each batch as deep as asked.
// It reports whether all of the ledger and every manifest could be reached.
func (a *Archive) load(ctx context.Context, out *Outcome, p plan) (whole bool) {
	// Listing is needed last, so its round trips overlap with the reading.
	listed := a.listAhead(ctx)
	ledgerErr := a.readOn(ctx)
	whole = a.checkBatches(ctx, out, a.entries, p)
	known := len(a.entries)
	if indexes, err := listed(); ledgerErr == nil {
		if ledgerErr = err; err == nil {
			ledgerErr = a.readBeyond(ctx, out, indexes)
		}
	}
	whole = whole && a.checkBatches(ctx, out, a.entries[known:], p)
	if ledgerErr != nil {
		out.unreachable(ledgerErr)
	} else if len(a.entries) == 0 {
		out.fail(a.missingEntries(0, 0))
	}
	out.merge(&a.lasting)
	for _, f := range a.proveByCover(out) {
		if ledgerErr == nil {
			out.fail(f)
		}
	}
	for _, e := range a.entries {
		if e.batch != nil {
			out.Findings = append(out.Findings, e.batch.findings...)
		}
	}
	return whole && ledgerErr == nil
}

// describe says where a span is stored, and since when.
func (a *Archive) describe(span int) string {
	s, when := a.sites[span], ""
	if !s.entry.proved.IsZero() {
		when = " (anchored " + date(s.entry.proved) + ")"
	}
	return fmt.Sprintf("segment %d of entry %d%s", s.position+1, s.entry.Index, when)
}
