package verify

import (
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"io"

	"github.com/holdfast-audit/holdfast/blobstore"
	"github.com/holdfast-audit/holdfast/chain"
	"github.com/holdfast-audit/holdfast/internal/format"
	"github.com/holdfast-audit/holdfast/internal/ledger"
)

var runSeed = maphash.MakeSeed()

// run returns an error only if the store let it down; damage becomes a finding.
func (c *batchCheck) run(ctx context.Context, a *Archive, progress func(int)) error {
	b, r := c.batch, a.reader
	var pack io.ReadCloser
	var packErr error
	opened := make(chan struct{})
	go func() {
		defer close(opened)
		pack, packErr = c.openPack(ctx, r.Store, c.want)
	}()
	manifest, err := c.readManifest(ctx, r)
	if <-opened; pack != nil {
		defer pack.Close()
	}
	if err != nil {
		return err
	}
	if b.depth, c.reached = max(b.depth, manifestRead), true; manifest != nil {
		if c.leaves = manifest.Segments; c.inspect != nil {
			c.inspect(c.entry, manifest)
		}
	}
	if packErr != nil {
		return packErr
	}
	if pack != nil && manifest != nil {
		err := a.withRoomFor(ctx, manifest, func() error { return c.readPack(manifest, countingReader{pack, progress}) })
		if err != nil {
			return fmt.Errorf("reading %s: %w", b.packKey(), err)
		}
	}
	if !b.pack.cold {
		b.depth = max(b.depth, c.want) // a cold pack is tried again next time
	}
	return nil
}

// withRoomFor runs read once there is memory to read this manifest's pack.
func (a *Archive) withRoomFor(ctx context.Context, m *format.Manifest, read func() error) error {
	weight := min(readBudget, m.Footprint())
	if err := a.reading.Acquire(ctx, weight); err != nil {
		return err
	}
	defer a.reading.Release(weight)
	return read()
}

// readManifest returns nil if the manifest is missing or damaged.
func (e *entry) readManifest(ctx context.Context, r *ledger.Reader) (*format.Manifest, error) {
	b := e.batch
	m, info, err := r.Manifest(ctx, &b.Batch, b.nonce)
	switch {
	case errors.Is(err, blobstore.ErrNotFound):
		f := newFinding(KindMissingObject, b.manifestKey(), "the manifest of entry %d is missing", e.Index)
		b.findings = append(b.findings, f.at(e.Index, b.manifestKey()))
		return nil, nil
	case errors.Is(err, format.ErrDamaged):
		b.findings = append(b.findings, e.damage("manifest", b.manifestKey(), nil, err))
		m = nil
	case err != nil:
		return nil, err
	}
	b.manifest = storedAs(info)
	return m, nil
}

// openPack looks for the pack, and returns its body if it is to be read and can be.
func (e *entry) openPack(ctx context.Context, store blobstore.Reader, want depth) (body io.ReadCloser, err error) {
	b := e.batch
	var info blobstore.Info
	switch {
	case want < packFound:
		return nil, nil
	case want >= packRead:
		var object *blobstore.Object
		if object, err = store.Get(ctx, b.packKey()); err == nil {
			body, info = object, object.Info
		}
	}
	if cold := errors.Is(err, blobstore.ErrCold); cold || want == packFound {
		info, err = store.Stat(ctx, b.packKey())
		info.Cold = info.Cold || cold
	} else {
		info.Cold = false // it is being served, whatever its tier
	}
	if errors.Is(err, blobstore.ErrNotFound) {
		b.pack = stored{missing: true}
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	b.pack = storedAs(info)
	if b.pack.wrongSize = info.Size != b.Pack.Size; b.pack.wrongSize && body != nil {
		return nil, body.Close()
	}
	return body, nil
}

func (c *batchCheck) readPack(m *format.Manifest, pack io.Reader) error {
	b := c.batch
	var first error
	var seq int64
	var broken int
	c.agents = map[string][]int{}
	err := m.ReadPack(pack, b.Pack.SHA256, chain.Options{Describe: c.want == runsDescribed}, func(i int, s *chain.Segment, damage error) error {
		if damage != nil {
			if broken++; first == nil {
				first, seq = fmt.Errorf("line %d: %w", i+1, damage), brokenSeq(damage, &m.Segments[i])
			}
			return nil
		}
		for _, run := range s.Runs {
			c.runs = append(c.runs, maphash.String(runSeed, run.ID))
			if known := c.agents[run.Agent]; run.Agent != "" && (len(known) == 0 || known[len(known)-1] != i) {
				c.agents[run.Agent] = append(known, i)
			}
		}
		return nil
	})
	switch {
	case first != nil:
		cause := fmt.Errorf("%w; %d of its %d segments cannot be read back, the first at seq %d", first, broken, len(m.Segments), seq)
		b.findings = append(b.findings, c.damage("pack", b.packKey(), facts(broken, seq), cause).withSeq(seq))
	case errors.Is(err, format.ErrDamaged):
		b.findings = append(b.findings, c.damage("pack", b.packKey(), nil, err))
	default:
		return err
	}
	return nil
}

// brokenSeq is the record that the checker blames, or else the segment's first.
func brokenSeq(damage error, leaf *format.SegmentLeaf) int64 {
	if invalid, ok := errors.AsType[*chain.Error](damage); ok && invalid.Seq != nil {
		return *invalid.Seq
	}
	return leaf.FirstSeq
}

// damage is the finding for one of the entry's objects. Its identity says how
// far the damage goes, so that accepting it accepts no more than that.
func (e *entry) damage(what, key string, extent any, cause error) Finding {
	return newFinding(KindDamagedObject, facts(key, extent), "the %s of entry %d: %v", what, e.Index, cause).at(e.Index, key)
}

type countingReader struct {
	io.Reader
	count func(int)
}

func (r countingReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	r.count(n)
	return n, err
}
