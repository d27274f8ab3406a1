package pipeline

import (
	"cmp"
	"context"
	"time"

	"github.com/holdfast-audit/holdfast/anchor"
	"github.com/holdfast-audit/holdfast/chain"
	"github.com/holdfast-audit/holdfast/internal/format"
)

const (
	// DefaultBatchSize is the size of a full batch, before compression.
	DefaultBatchSize = 256 << 20
	// A batch grows past its size while no authority may be asked, up to this factor.
	maxGrowth = 16
	// maxLeaves closes a batch whatever its size, since leaves are kept in memory.
	maxLeaves = 100_000
)

// batcher gathers segments into batches. While one batch is being committed
// the next is filled, and commits happen in order. One goroutine uses it.
type batcher struct {
	w    *Writer
	size int64

	open, committing *batch
	done             chan error // nil unless a commit is under way
}

type batch struct {
	*format.PackWriter
	ids map[chain.Hash]struct{}
}

func (b *batch) has(id chain.Hash) bool {
	if b == nil {
		return false
	}
	_, ok := b.ids[id]
	return ok
}

func (w *Writer) newBatcher(size int64) *batcher {
	return &batcher{w: w, size: cmp.Or(size, DefaultBatchSize)}
}

// add puts a segment into the open batch, unless it is archived already or on
// its way there. Either way it is safe once the next flush has been committed.
func (b *batcher) add(ctx context.Context, s *chain.Segment) (added bool, err error) {
	if b.open.has(s.ID) || b.committing.has(s.ID) {
		return false, nil
	}
	var archived bool
	err = b.w.retry(ctx, "looking for a segment in the archive", func() (err error) {
		_, archived, err = b.w.known.find(ctx, s.ID)
		return err
	})
	if archived || err != nil {
		return false, err
	}
	if b.open == nil {
		b.open = &batch{format.NewPackWriter(newNonce()), map[chain.Hash]struct{}{}}
	}
	b.open.ids[s.ID] = struct{}{}
	return true, b.open.Add(s)
}

// full reports whether the open batch should be flushed for its size.
func (b *batcher) full() bool {
	if b.open == nil {
		return false
	}
	size := b.open.Size()
	return b.open.Leaves() >= maxLeaves || size >= b.size*maxGrowth ||
		size >= b.size && !b.w.config.Authorities.ReadyAt().After(time.Now())
}

// flush waits for the commit under way, and starts that of the open batch. It
// then calls committed on that goroutine, with nil if there was no batch.
func (b *batcher) flush(ctx context.Context, committed func(*Receipt) error) error {
	if err := b.wait(); err != nil {
		return err
	}
	closing := b.open
	b.open, b.committing = nil, closing
	b.start(func() error {
		receipt, err := b.commit(ctx, closing)
		if err != nil {
			return err
		}
		return committed(receipt)
	})
	return nil
}

// start runs a commit in the background. None may be under way.
func (b *batcher) start(commit func() error) {
	done := make(chan error, 1)
	b.done = done
	go func() { done <- commit() }()
}

func (b *batcher) commit(ctx context.Context, closing *batch) (*Receipt, error) {
	if closing == nil {
		return nil, nil
	}
	defer closing.Close()
	p, err := closing.Finish()
	if err != nil {
		return nil, err
	}
	receipt, err := b.w.commit(ctx, anchor.Statement{Kind: anchor.KindBatch, Nonce: p.Nonce, Batch: &p.Batch},
		object{key: format.PackKey(p.Pack.SHA256), digest: p.Pack.SHA256, body: p.PackBody},
		object{key: format.ManifestKey(p.Manifest.SHA256), digest: p.Manifest.SHA256, body: p.ManifestBody})
	if err == nil {
		b.w.known.add(receipt.Head.Index, p.Leaves)
	}
	return receipt, err
}

// wait returns the result of the commit under way. After an error, the batcher
// can only be closed: the open batch may have left out segments of the failed one.
func (b *batcher) wait() error {
	if b.done == nil {
		return nil
	}
	return b.ended(<-b.done)
}

// ended takes what was received from b.done, and returns it.
func (b *batcher) ended(err error) error {
	b.committing, b.done = nil, nil
	return err
}

// close waits for the commit under way, and drops the open batch.
func (b *batcher) close() {
	_ = b.wait() // the caller has an error of its own, or has waited already
	if b.open != nil {
		b.open.Close()
	}
}
