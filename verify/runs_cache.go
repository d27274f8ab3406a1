package verify

import (
	"bytes"
	"cmp"
	"context"
	"encoding/gob"
	"slices"

	"github.com/holdfast-audit/holdfast/chain"
	"github.com/holdfast-audit/holdfast/internal/cachefile"
)

// runRow is what one segment has of one run.
type runRow struct {
	Position                      int32
	ID, Agent                     string
	Sessions, Principals, Tenants []string
	Count, From, To               int64
}

// runCache maps the digests of packs to their rows, which ascend by position.
type runCache map[string][]runRow

func (b *batch) rowsAt(position int32) []runRow {
	find := func(position int32) int {
		i, _ := slices.BinarySearchFunc(b.runs, position, func(r runRow, p int32) int { return cmp.Compare(r.Position, p) })
		return i
	}
	return b.runs[find(position):find(position+1)]
}

func (a *Archive) runCacheFile(dir string) cachefile.File {
	return cachefile.In(dir, a.reader.Trust.Archive.String(), "runs")
}

// readRunCache starts reading the cache, and returns a function that waits for it.
func (a *Archive) readRunCache(dir string) func() runCache {
	if a.runCache != nil {
		return func() runCache { return a.runCache }
	}
	done := make(chan runCache, 1)
	go func() {
		cache := runCache{}
		if gob.NewDecoder(bytes.NewReader(a.runCacheFile(dir).Read())).Decode(&cache) != nil {
			clear(cache)
		}
		done <- cache
	}()
	return func() runCache { return <-done }
}

// describeRuns gives the batch of each span its rows, from the cache or the
// pack. The cache keeps only packs that exist, so it forgets what has expired.
func (a *Archive) describeRuns(ctx context.Context, out *Outcome, spans []int, dir string, cached runCache) error {
	batches := map[*batch]bool{}
	var unread []int
	for _, span := range spans {
		b := a.sites[span].entry.batch
		if _, known := batches[b]; !known {
			b.runs, batches[b] = cached[string(b.Pack.SHA256[:])]
		}
		if !batches[b] {
			unread = append(unread, span)
		}
	}
	read := map[*batch]int64{}
	err := a.readSpans(ctx, out, unread, chain.Options{Describe: true}, func(span int, s *chain.Segment) error {
		at := a.sites[span]
		b := at.entry.batch
		for _, r := range s.Runs {
			b.runs = append(b.runs, runRow{at.position, r.ID, r.Agent, r.Sessions, r.Principals, r.Tenants, r.Count, r.From, r.To})
		}
		read[b]++
		return nil
	})
	if err != nil {
		return err
	}
	a.runCache = runCache{}
	for b, wasCached := range batches {
		if wasCached || read[b] == b.Segments.Size {
			a.runCache[string(b.Pack.SHA256[:])] = b.runs
		}
	}
	if dir == "" || len(unread) == 0 && len(a.runCache) == len(cached) {
		return nil
	}
	var text bytes.Buffer
	if err = gob.NewEncoder(&text).Encode(a.runCache); err == nil {
		err = a.runCacheFile(dir).Write(text.Bytes())
	}
	if err != nil {
		out.note(newFinding(KindScope, "cache", "the cache was not saved, so the next search will read the packs again: %v", err))
	}
	return nil
}
