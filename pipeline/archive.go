package pipeline

import (
	"context"
	"errors"
	"io"
	"iter"

	"github.com/holdfast-audit/holdfast/anchor"
	"github.com/holdfast-audit/holdfast/chain"
	"github.com/holdfast-audit/holdfast/internal/cachefile"
	"github.com/holdfast-audit/holdfast/internal/input"
	"github.com/holdfast-audit/holdfast/internal/parallel"
)

// lookupsAtOnce is how many segments are looked for in the archive at a time.
const lookupsAtOnce = 8

// ArchiveOptions are the settings of [Writer.Archive].
type ArchiveOptions struct {
	// Stdin is read for the path "-".
	Stdin io.Reader
	// Cache is a folder for a list of what is archived, which can be rebuilt.
	// Without one, every call reads all the manifests.
	Cache string
	// BatchSize is the size of a full batch; zero is [DefaultBatchSize].
	BatchSize int64
	// Progress, if set, is told how many bytes of the input are done.
	Progress func(done, total int64)
}

// Archived is the result of [Writer.Archive]. It counts only what was committed.
type Archived struct {
	Files    int   `json:"files"`
	Segments int   `json:"segments"`
	Records  int64 `json:"records"`
	// Skipped counts the segments that the archive had already.
	Skipped int         `json:"skipped"`
	Refused []Refusal   `json:"refused"`
	Batches []*Receipt  `json:"batches"`
	Head    anchor.Head `json:"head"`
}

// Refusal names a file, or a segment of one, that was left out.
type Refusal struct {
	File   string `json:"file"`
	Reason string `json:"reason"`
	Seq    *int64 `json:"seq,omitempty"`
}

func refusalOf(file string, err error) Refusal {
	r := Refusal{File: file, Reason: err.Error()}
	if invalid, ok := errors.AsType[*chain.Error](err); ok {
		r.Seq = invalid.Seq
	}
	return r
}

// listFiles returns the files that paths name, and refuses the paths that cannot be listed.
func listFiles(paths []string) (files []input.File, refused []Refusal) {
	refused = []Refusal{}
	for _, path := range paths {
		found, err := input.Files([]string{path})
		if err != nil {
			refused = append(refused, refusalOf(path, err))
		}
		files = append(files, found...)
	}
	return files, refused
}

// Archive stores and anchors the segments in files, folders or stdin, and
// leaves them in place. It skips what is archived, so it is safe to repeat. A
// bad segment is refused and the others are archived. The result is never nil.
func (w *Writer) Archive(ctx context.Context, paths []string, o ArchiveOptions) (*Archived, error) {
	files, refused := listFiles(paths)
	result := &Archived{Files: len(files), Refused: refused, Batches: []*Receipt{}}
	defer func() { result.Head = w.Head() }()
	if err := w.loadIndex(ctx, o.Cache); err != nil {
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
	items := input.Segments(ctx, files, o.Stdin, chain.Options{Text: true, Runs: true})
	for item := range w.lookAhead(ctx, input.Track(files, o.Progress, items)) {
		if item.Err != nil {
			if ctx.Err() != nil {
				return result, ctx.Err()
			}
			result.Refused = append(result.Refused, refusalOf(item.File.Name, item.Err))
			continue
		}
		added, err := b.add(ctx, item.Segment)
		if item.Segment.Close(); err != nil {
			return result, err
		}
		if !added {
			result.Skipped++
			continue
		}
		pending.Segments, pending.Records = pending.Segments+1, pending.Records+item.Segment.Count
		if b.full() {
			if err := flush(); err != nil {
				return result, err
			}
		}
	}
	if err := flush(); err != nil {
		return result, err
	}
	return result, b.wait()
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
		if item.Segment != nil {
			_, _, _ = w.known.find(ctx, item.Segment.ID) // the batcher asks again, and reports an error
		}
		return item
	}
	return parallel.Map(items, lookupsAtOnce, look, func(item input.Item) { item.Segment.Close() })
}
