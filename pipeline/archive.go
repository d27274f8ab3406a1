package pipeline

import (
	"context"
	"io"
	"iter"
	"sync/atomic"

	"github.com/holdfast-audit/holdfast/anchor"
	"github.com/holdfast-audit/holdfast/chain"
	"github.com/holdfast-audit/holdfast/chain/eventlog"
	"github.com/holdfast-audit/holdfast/internal/cachefile"
	"github.com/holdfast-audit/holdfast/internal/input"
	"github.com/holdfast-audit/holdfast/internal/parallel"
)

// lookupsAtOnce is how many segments are looked for in the archive at a time.
const lookupsAtOnce = 8

// forPacking is what a batch needs of a segment.
var forPacking = chain.Options{Text: true, Runs: true}

// ArchiveOptions are the settings of [Writer.Archive].
type ArchiveOptions struct {
	Rules Rules
	// Stdin is read for the path "-".
	Stdin io.Reader
	// Cache is a folder for a list of what is archived, which can be rebuilt.
	// Without one, every call reads all the manifests.
	Cache string
	// Again archives what is archived already, for when a pack has been damaged.
	Again bool
	// BatchSize is the size of a full batch; zero is [DefaultBatchSize].
	BatchSize int64
	// Progress, if set, is told how many bytes of the input are done.
	Progress func(done, total int64)
}

// Archived is the result of [Writer.Archive]. It counts only what was committed.
type Archived struct {
	Inputs
	Segments int   `json:"segments"`
	Records  int64 `json:"records"`
	// Skipped counts the segments that the archive had already.
	Skipped int         `json:"skipped"`
	Batches []*Receipt  `json:"batches"`
	Head    anchor.Head `json:"head"`
}

// Archive stores and anchors the bundles and event logs in files, folders or
// stdin, and leaves them in place. It skips what is archived, so it is safe to
// repeat. A bad segment is refused and the others are archived. The result is never nil.
func (w *Writer) Archive(ctx context.Context, paths []string, o ArchiveOptions) (*Archived, error) {
	result := &Archived{Batches: []*Receipt{}}
	var skipped atomic.Int64
	defer func() { result.Head, result.Skipped = w.Head(), int(skipped.Load()) }()
	in := &reading{rules: o.Rules, stdin: o.Stdin, progress: o.Progress, into: &result.Inputs}
	items := in.segments(ctx, paths, forPacking, func(input.File) eventlog.Options { return w.resume(ctx, &skipped) })
	if o.Again {
		w.known = newSegmentIndex(w.reader, w.config.Now)
	} else if err := w.loadIndex(ctx, o.Cache); err != nil {
		return result, err
	}

	b := w.newBatcher(o.BatchSize)
	defer b.close()
	var pending Archived
	flush := func() error {
		batch := pending
		pending = Archived{}
		return b.flush(ctx, func(r *Receipt) error {
			if r != nil {
				result.Batches = append(result.Batches, r)
				result.Segments, result.Records = result.Segments+batch.Segments, result.Records+batch.Records
			}
			return nil
		})
	}
	for item := range w.lookAhead(ctx, items) {
		added, err := b.add(ctx, item.Segment)
		if item.Segment.Close(); err != nil {
			return result, err
		}
		if !added {
			skipped.Add(1)
			continue
		}
		pending.Segments, pending.Records = pending.Segments+1, pending.Records+item.Segment.Count
		if b.full() {
			if err := flush(); err != nil {
				return result, err
			}
		}
	}
	if err := ctx.Err(); err != nil {
		return result, err
	}
	if err := flush(); err != nil {
		return result, err
	}
	return result, b.wait()
}

// resume leaves out, and counts, the segments of an event log that are archived.
func (w *Writer) resume(ctx context.Context, skipped *atomic.Int64) eventlog.Options {
	return eventlog.Options{Eager: true, Archived: func(finalHash chain.Hash) (int64, bool) {
		firstSeq, found, _ := w.known.find(ctx, finalHash) // an error costs a duplicate at most
		if found {
			skipped.Add(1)
		}
		return firstSeq, found
	}}
}

// loadIndex learns what the archive has.
func (w *Writer) loadIndex(ctx context.Context, cacheDir string) error {
	cache := cachefile.In(cacheDir, w.config.Trust.Archive.String(), "segments")
	return w.retry(ctx, "listing what is archived", func() error {
		saveErr, err := w.known.load(ctx, cache, w.Head())
		if saveErr != nil {
			w.config.Log.Warn("the cache was not saved, so the next run will read the manifests again", "error", saveErr)
		}
		return err
	})
}

// lookAhead confirms several hints at once, so that a store's latency is not
// paid for one entry after another. The answers wait in the index.
func (w *Writer) lookAhead(ctx context.Context, items iter.Seq[input.Item]) iter.Seq[input.Item] {
	if w.Head().Index == 0 {
		return items
	}
	look := func(item input.Item) input.Item {
		_, _, _ = w.known.find(ctx, item.Segment.ID) // the batcher asks again, and reports an error
		return item
	}
	return parallel.Map(items, lookupsAtOnce, look, func(item input.Item) { item.Segment.Close() })
}
