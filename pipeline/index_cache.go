package pipeline

import (
	"cmp"
	"context"
	"encoding/binary"
	"slices"

	"golang.org/x/sync/semaphore"

	"github.com/holdfast-audit/holdfast/anchor"
	"github.com/holdfast-audit/holdfast/chain"
	"github.com/holdfast-audit/holdfast/internal/cachefile"
	"github.com/holdfast-audit/holdfast/internal/ledger"
	"github.com/holdfast-audit/holdfast/internal/parallel"
)

const (
	hintSize = 16
	// leavesAtOnce bounds the manifests in memory while the cache is rebuilt.
	leavesAtOnce = 64 << 10
)

// load gives the index a hint for every segment in the ledger, whose end was
// last seen at head. It reads the entries that the cache has not seen, and then
// writes the cache again.
func (x *segmentIndex) load(ctx context.Context, cache cachefile.File, head anchor.Head) (saveErr, err error) {
	through, hints := decodeHints(cache.Read())
	if through != head && hints != nil {
		has, err := x.reader.Has(ctx, through)
		if err != nil {
			return nil, err
		}
		if !has {
			through, hints = anchor.Head{}, nil
		}
	}
	if through.Index < head.Index {
		var fresh []hint
		if through, fresh, err = x.scan(ctx, through.Index+1); err != nil {
			return nil, err
		}
		hints = mergeHints(hints, fresh)
		saveErr = cache.Write(encodeHints(through, hints))
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	x.cached = hints
	return saveErr, nil
}

// scan returns the hints of the entries from an index on, and the last slot read.
func (x *segmentIndex) scan(ctx context.Context, from int64) (through anchor.Head, hints []hint, err error) {
	type result struct {
		slot  *ledger.Slot
		hints []hint
		err   error
	}
	slots := func(yield func(result) bool) {
		for slot, err := range x.reader.Scan(ctx, from, ledger.Requests) {
			if !yield(result{slot: slot, err: err}) {
				return
			}
		}
	}
	room := semaphore.NewWeighted(leavesAtOnce)
	read := func(r result) result {
		if r.err != nil || r.slot.Anchor == nil || r.slot.Anchor.Batch == nil {
			return r
		}
		weight := min(leavesAtOnce, r.slot.Anchor.Batch.Segments.Size+r.slot.Anchor.Batch.Runs.Size)
		if r.err = room.Acquire(ctx, weight); r.err != nil {
			return r
		}
		defer room.Release(weight)
		leaves, err := x.leavesOf(ctx, r.slot)
		for i := range leaves {
			for _, h := range hashesOf(&leaves[i]) {
				r.hints = append(r.hints, hint{keyOf(h), r.slot.Index})
			}
		}
		r.err = err
		return r
	}
	for r := range parallel.Map(slots, ledger.Requests, read, nil) {
		if r.err != nil {
			return through, nil, r.err
		}
		through, hints = r.slot.Head, append(hints, r.hints...)
	}
	return through, hints, nil
}

// mergeHints keeps one hint for a key: the newest, whose pack is the last to expire.
func mergeHints(sorted, fresh []hint) []hint {
	all := append(sorted, fresh...)
	slices.SortFunc(all, func(a, b hint) int { return cmp.Or(cmp.Compare(a.key, b.key), cmp.Compare(b.entry, a.entry)) })
	return slices.CompactFunc(all, func(a, b hint) bool { return a.key == b.key })
}

func encodeHints(through anchor.Head, hints []hint) []byte {
	b := make([]byte, 0, 8+len(through.Hash)+hintSize*len(hints))
	b = append(binary.BigEndian.AppendUint64(b, uint64(through.Index)), through.Hash[:]...)
	for _, h := range hints {
		b = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(b, h.key), uint64(h.entry))
	}
	return b
}

func decodeHints(b []byte) (through anchor.Head, hints []hint) {
	const header = 8 + len(chain.Hash{})
	if len(b) < header || (len(b)-header)%hintSize != 0 {
		return through, nil
	}
	hints = make([]hint, 0, (len(b)-header)/hintSize)
	for h := range slices.Chunk(b[header:], hintSize) {
		hints = append(hints, hint{binary.BigEndian.Uint64(h), int64(binary.BigEndian.Uint64(h[8:]))})
	}
	return anchor.Head{Index: int64(binary.BigEndian.Uint64(b)), Hash: chain.Hash(b[8:header])}, hints
}
