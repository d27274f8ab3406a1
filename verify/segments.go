package verify

import (
	"context"
	"fmt"
	"io"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/holdfast-audit/holdfast/chain"
	"github.com/holdfast-audit/holdfast/internal/format"
)

const (
	packsAtOnce = 8
	// keptLeaves bounds the manifests that a hash loader keeps at hand.
	keptLeaves = 100_000
)

// manifestOf reads a manifest that was found sound before.
func (a *Archive) manifestOf(ctx context.Context, e *entry) (*format.Manifest, error) {
	m, _, err := a.reader.Manifest(ctx, &e.batch.Batch, e.batch.nonce)
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", e.batch.manifestKey(), err)
	}
	return m, nil
}

// readFrom checks the segments at these positions of one pack. Damage goes to
// out, and such a segment is not visited.
func (a *Archive) readFrom(ctx context.Context, out *Outcome, e *entry, m *format.Manifest, positions []int, o chain.Options, visit func(position int, s *chain.Segment) error) error {
	key := e.batch.packKey()
	fetch := func(offset, length int64) (io.ReadCloser, error) {
		return a.reader.Store.GetRange(ctx, key, offset, length)
	}
	each := func(i int, s *chain.Segment, damage error) error {
		if damage == nil {
			return visit(i, s)
		}
		seq := brokenSeq(damage, &m.Segments[i])
		out.fail(e.damage("pack", key, i, fmt.Errorf("line %d, at seq %d: %w", i+1, seq, damage)).withSeq(seq))
		return nil
	}
	if err := a.withRoomFor(ctx, m, func() error { return m.ReadSegments(fetch, positions, o, each) }); err != nil {
		return fmt.Errorf("reading %s: %w", key, err)
	}
	return nil
}

// findPack asks the store about an entry's pack, unless it has been asked.
func (a *Archive) findPack(ctx context.Context, e *entry) (err error) {
	if p := e.batch.pack; !p.present && !p.missing {
		_, err = e.openPack(ctx, a.reader.Store, packFound)
	}
	return err
}

// readSpans checks the segments of these spans, which must ascend and lie in
// readable packs. Several packs are read at once, and visit is called for one
// segment at a time, in no fixed order. Damage goes to out.
func (a *Archive) readSpans(ctx context.Context, out *Outcome, spans []int, o chain.Options, visit func(span int, s *chain.Segment) error) error {
	var mu sync.Mutex
	var done int64
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(packsAtOnce)
	for len(spans) > 0 && ctx.Err() == nil {
		e := a.sites[spans[0]].entry
		var positions []int
		for ; len(spans) > 0 && a.sites[spans[0]].entry == e; spans = spans[1:] {
			positions = append(positions, spans[0]-e.batch.firstSpan)
		}
		group.Go(func() error {
			m, err := a.manifestOf(ctx, e)
			if err != nil {
				return err
			}
			var damage Outcome
			err = a.readFrom(ctx, &damage, e, m, positions, o, func(position int, s *chain.Segment) error {
				mu.Lock()
				defer mu.Unlock()
				done += s.Size
				a.settings.Progress(done, 0)
				return visit(e.batch.firstSpan+position, s)
			})
			mu.Lock()
			defer mu.Unlock()
			out.merge(&damage)
			return err
		})
	}
	if err := group.Wait(); err != nil || len(spans) == 0 {
		return err
	}
	return context.Cause(ctx)
}

// hashLoader reads the record hashes of the spans at these sites.
func (a *Archive) hashLoader(ctx context.Context, out *Outcome, sites []site) chain.HashLoader {
	manifests, leaves := map[*entry]*format.Manifest{}, 0
	return func(span int) (hashes []chain.Hash, err error) {
		at := sites[span]
		if err := a.findPack(ctx, at.entry); err != nil {
			return nil, err
		}
		if !at.entry.batch.readable() {
			return nil, chain.ErrUnavailable
		}
		m := manifests[at.entry]
		if m == nil {
			if m, err = a.manifestOf(ctx, at.entry); err != nil {
				return nil, err
			}
			if leaves > keptLeaves {
				clear(manifests)
				leaves = 0
			}
			manifests[at.entry], leaves = m, leaves+len(m.Segments)+len(m.Runs)
		}
		// Where the pack has been read whole, its damage is reported already.
		damage := out
		if at.entry.batch.depth >= packRead {
			damage = &Outcome{}
		}
		err = a.readFrom(ctx, damage, at.entry, m, []int{int(at.position)}, chain.Options{Hashes: true}, func(_ int, s *chain.Segment) error {
			hashes = slices.Clone(s.Hashes)
			return nil
		})
		if err == nil && hashes == nil {
			err = chain.ErrUnavailable
		}
		return hashes, err
	}
}
