package verify

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/holdfast-audit/holdfast/chain"
	"github.com/holdfast-audit/holdfast/internal/format"
	"github.com/holdfast-audit/holdfast/internal/ledger"
	"github.com/holdfast-audit/holdfast/internal/parallel"
)

// AllChains as [Selection.Chain] asks for a run id in every chain that has it.
const AllChains = "all"

var (
	// ErrAmbiguous means that a selection could mean several chains.
	ErrAmbiguous = errors.New("ambiguous")
	// ErrNoMatch means that the archive has no such run or chain.
	ErrNoMatch = errors.New("not in the archive")
)

// Selection chooses records. The zero value chooses all of them.
type Selection struct {
	Run string
	// Chain is the id of a chain, a unique prefix of it, or [AllChains].
	Chain string
	// Since is inclusive and Until exclusive. They go by the records' own times.
	Since, Until time.Time
}

func (s Selection) timed() bool { return !s.Since.IsZero() || !s.Until.IsZero() }

// overlaps reports whether any time from one Unix millisecond to another is selected.
func (s Selection) overlaps(from, to float64) bool {
	ms := func(t time.Time) float64 { return float64(t.UnixMicro()) / 1000 }
	return (s.Since.IsZero() || to >= ms(s.Since)) && (s.Until.IsZero() || from < ms(s.Until))
}

func (s Selection) has(r *chain.Record) bool {
	return (s.Run == "" || r.RunID == s.Run) && s.overlaps(r.Time, r.Time)
}

// selected is the segments that may hold selected records, going by the manifests.
type selected struct {
	// spans ascend. So does withRun, which has those with the run id in any chain.
	spans, withRun []int
	// groups has the chains of the whole archive, and chainOf the chain of each span.
	groups  *chain.Links
	chainOf []int32
	// whole says that all of the ledger and every manifest could be reached.
	whole bool
}

// choose loads the ledger and the manifests, and applies a selection to them.
// It reads no pack, unless a chain seems to start inside another's segment.
func (a *Archive) choose(ctx context.Context, out *Outcome, s Selection) (*selected, error) {
	var ids []string
	if s.Run != "" {
		ids = []string{s.Run}
	}
	withRuns, whole := a.survey(ctx, out, ids)
	sel := &selected{withRun: withRuns[s.Run], whole: whole}
	var err error
	if sel.groups, err = chain.Group(a.spans, a.hashLoader(ctx, out, a.sites)); err != nil {
		return nil, err
	}
	sel.chainOf = chainIndexes(sel.groups, len(a.spans))
	for i, at := range a.sites {
		_, hasRun := slices.BinarySearch(sel.withRun, i)
		span := &a.spans[i]
		inTime := !s.timed() || span.Count > 0 && s.overlaps(float64(span.From), float64(span.To))
		if (s.Run == "" || hasRun) && inTime && at.entry.believed() {
			sel.spans = append(sel.spans, i)
		}
	}
	if s.Run != "" && len(sel.withRun) == 0 && sel.whole {
		return sel, fmt.Errorf("run %q is %w", s.Run, ErrNoMatch)
	}
	return sel, a.chooseChain(sel, s)
}

// survey loads the ledger and the manifests, and returns the spans that have
// records of each of these runs, ascending.
func (a *Archive) survey(ctx context.Context, out *Outcome, runs []string) (spans map[string][]int, whole bool) {
	type hit struct {
		run       string
		entry     *entry
		positions []int64
	}
	var mu sync.Mutex
	var hits []hit
	p := plan{depthOf: uniform(manifestRead)}
	if len(runs) > 0 {
		p.inspect = func(e *entry, m *format.Manifest) {
			for _, id := range runs {
				if leaf := m.Run(id); leaf != nil {
					mu.Lock()
					hits = append(hits, hit{id, e, leaf.Segments})
					mu.Unlock()
				}
			}
		}
	}
	whole = a.load(ctx, out, p)
	a.excuseChainedJunk(out)
	spans = map[string][]int{}
	for _, h := range hits {
		for _, position := range h.positions {
			spans[h.run] = append(spans[h.run], h.entry.batch.firstSpan+int(position))
		}
	}
	for _, list := range spans {
		slices.Sort(list)
	}
	return spans, whole
}

// rooted reports whether a chain has its start.
func (a *Archive) rooted(c chain.Chain) bool { return a.spans[c.Pieces[0].Span].FirstSeq == 0 }

func chainIndexes(links *chain.Links, spans int) []int32 {
	chainOf := make([]int32, spans)
	for i, c := range links.Chains {
		for _, p := range c.Pieces {
			chainOf[p.Span] = int32(i)
		}
	}
	return chainOf
}

// believed reports whether a trusted key and a sound authority stand behind the entry.
func (e *entry) believed() bool {
	return e.key != nil && !e.proved.IsZero() && e.key.CheckDistrust(e.proved) == nil
}

// excuseChainedJunk turns junk that a writer stepped over into a note, for
// readers that hand out records. A verification still fails on it.
func (a *Archive) excuseChainedJunk(out *Outcome) {
	out.Findings = slices.DeleteFunc(out.Findings, func(f Finding) bool {
		// Had it taken the place of an entry, a broken link would remain.
		chained := f.Kind == KindJunk && a.trustedHead() != nil && *f.Entry < a.trustedHead().Index
		if chained {
			out.note(f)
		}
		return chained
	})
}

// keepReadable drops the spans whose packs cannot be read, and reports those packs.
func (a *Archive) keepReadable(ctx context.Context, out *Outcome, spans []int) ([]int, error) {
	var entries []*entry
	for _, span := range spans {
		if e := a.sites[span].entry; len(entries) == 0 || entries[len(entries)-1] != e {
			entries = append(entries, e)
		}
	}
	for err := range parallel.Map(slices.Values(entries), ledger.Requests, func(e *entry) error { return a.findPack(ctx, e) }, nil) {
		if err != nil {
			return nil, err
		}
	}
	a.checkPacksExist(out, entries)
	return slices.DeleteFunc(slices.Clone(spans), func(span int) bool { return !a.sites[span].entry.batch.readable() }), nil
}
