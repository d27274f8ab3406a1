package verify

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/holdfast-audit/holdfast/anchor"
	"github.com/holdfast-audit/holdfast/chain"
	"github.com/holdfast-audit/holdfast/internal/format"
	"github.com/holdfast-audit/holdfast/internal/ledger"
	"github.com/holdfast-audit/holdfast/internal/parallel"
)

// depth is how much of a batch is looked at. Each includes those before it.
type depth uint8

const (
	entryOnly depth = iota
	manifestRead
	packFound
	packRead
	runsDescribed
)

const (
	// maxOutages is how many objects may be out of reach before the store counts as down.
	maxOutages = 8
	// leafBudget and readBudget (MiB) bound the memory of the batches under way.
	leafBudget = 64 << 10
	readBudget = 40
)

type batch struct {
	anchor.Batch
	nonce          chain.Hash
	depth          depth
	manifest, pack stored
	// firstSpan is where its segments start in the view, if its manifest is sound.
	firstSpan int
	listed    bool
	findings  []Finding
	// runs is what [Archive.Runs] found in the pack.
	runs []runRow
}

func (b *batch) packKey() string     { return format.PackKey(b.Pack.SHA256) }
func (b *batch) manifestKey() string { return format.ManifestKey(b.Manifest.SHA256) }

// readable reports whether ranges of the pack can be fetched.
func (b *batch) readable() bool { return b.pack.present && !b.pack.cold && !b.pack.wrongSize }

// plan says how far to look into each batch.
type plan struct {
	depthOf func(*entry) depth
	// inspect, if set, is shown every sound manifest, also those that were read
	// before. It is called from many goroutines.
	inspect func(*entry, *format.Manifest)
}

func uniform(d depth) func(*entry) depth { return func(*entry) depth { return d } }

// batchCheck is the work on one batch. Only its own goroutine touches the batch.
type batchCheck struct {
	*entry
	want    depth
	inspect func(*entry, *format.Manifest)
	leaves  []format.SegmentLeaf
	runs    []uint64
	agents  map[string][]int
	// reached says that the store answered for the manifest.
	reached bool
	err     error
}

// checkBatches takes each batch to the depth asked for, many at a time. It
// reports whether every manifest was within reach.
func (a *Archive) checkBatches(ctx context.Context, out *Outcome, entries []*entry, p plan) (whole bool) {
	var todo []*batchCheck
	var total, segments int64
	for _, e := range entries {
		if e.batch == nil {
			continue
		}
		c := &batchCheck{entry: e, want: p.depthOf(e), inspect: p.inspect}
		if c.want <= e.batch.depth {
			if c.want = manifestRead; p.inspect == nil {
				continue
			}
		}
		if todo = append(todo, c); c.want >= packRead {
			total += e.batch.Pack.Size
		}
		if !e.batch.listed {
			segments += e.batch.Segments.Size
		}
	}
	room := int(min(segments, 1<<24))
	a.spans, a.sites = slices.Grow(a.spans, room), slices.Grow(a.sites, room)

	leaves := semaphore.NewWeighted(leafBudget)
	var done atomic.Int64
	check := func(c *batchCheck) *batchCheck {
		b := c.batch
		weight := min(leafBudget/2, b.Segments.Size+b.Runs.Size+b.Pack.Size>>12)
		if c.err = leaves.Acquire(ctx, weight); c.err == nil {
			defer leaves.Release(weight)
			c.err = c.run(ctx, a, func(n int) { a.settings.Progress(done.Add(int64(n)), total) })
		}
		return c
	}
	outages := 0
	for c := range parallel.Map(slices.Values(todo), ledger.Requests, check, a.absorb) {
		if c.err != nil {
			out.unreachable(fmt.Errorf("entry %d: %w", c.Index, c.err))
			outages++
		}
		if a.absorb(c); outages == maxOutages {
			break
		}
	}
	return !slices.ContainsFunc(todo, func(c *batchCheck) bool { return !c.reached })
}

// absorb adds what a check learned to the view.
func (a *Archive) absorb(c *batchCheck) {
	if b := c.batch; c.leaves != nil && !b.listed {
		b.listed, b.firstSpan = true, len(a.spans)
		for i, leaf := range c.leaves {
			a.spans = append(a.spans, leaf.Span)
			a.sites = append(a.sites, siteOf(c.entry, i, &leaf))
		}
	}
	for agent, positions := range c.agents {
		for _, position := range positions {
			a.agents[agent] = append(a.agents[agent], c.batch.firstSpan+position)
		}
	}
	a.runs = append(a.runs, c.runs...)
	c.leaves, c.runs, c.agents = nil, nil, nil
}
