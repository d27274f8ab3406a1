package verify

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"slices"

	"github.com/holdfast-audit/holdfast/chain"
	"github.com/holdfast-audit/holdfast/internal/spool"
)

// windowRecords bounds the temporary file of an export, at roughly 600 MB.
const windowRecords = 1 << 20

// Exported is the result of an export. Unless its verdict is valid, records may
// be missing from the output. Every record in it has been verified.
type Exported struct {
	Outcome
	Records int64 `json:"records"`
}

// Export writes each selected record once, chain by chain and in each chain's
// order. Both sides of a fork are written. The error is w's, or one that wraps
// [ErrAmbiguous] or [ErrNoMatch], or means that the store could not be read.
func (a *Archive) Export(ctx context.Context, w io.Writer, s Selection, f Format) (*Exported, error) {
	result := &Exported{}
	defer result.decide(a.settings.Accept)
	render, header, err := f.renderer()
	if err != nil {
		return result, err
	}
	sel, err := a.choose(ctx, &result.Outcome, s)
	if err != nil {
		return result, err
	}
	pieces, err := a.planExport(ctx, &result.Outcome, sel, f)
	if err != nil {
		return result, err
	}
	if s.Run != "" && len(pieces) > 0 && sel.chainOf[pieces[0].Span] != sel.chainOf[pieces[len(pieces)-1].Span] {
		result.note(newFinding(KindRivalRun, nil, "the run's records are from several chains, one after another"))
	}
	out := bufio.NewWriterSize(w, 1<<20)
	_, _ = out.WriteString(header) // Flush reports it
	for len(pieces) > 0 && err == nil {
		n := 0
		for records := int64(0); n < len(pieces) && records < windowRecords; n++ {
			records += a.spans[pieces[n].Span].Count
		}
		err = a.exportWindow(ctx, out, result, pieces[:n], func(w io.Writer, p chain.Piece, segment *chain.Segment) (int64, error) {
			return render(w, excerpt{segment, p.From, s, sel.groups.Chains[sel.chainOf[p.Span]].ID, a.sites[p.Span].entry.proved})
		})
		pieces = pieces[n:]
	}
	return result, errors.Join(err, out.Flush())
}

// planExport returns the pieces that give each selected record once, in order.
func (a *Archive) planExport(ctx context.Context, out *Outcome, sel *selected, f Format) ([]chain.Piece, error) {
	readable, err := a.keepReadable(ctx, out, sel.spans)
	if err != nil {
		return nil, err
	}
	links, err := a.linkSome(ctx, out, readable)
	if err != nil {
		return nil, err
	}
	chains := map[int]bool{}
	for _, span := range readable {
		chains[int(sel.chainOf[span])] = true
	}
	// What is stored is handed out as it is. Whether it is enough is for Verify to say.
	for _, g := range sel.groups.Gaps {
		if chains[g.Chain] {
			out.note(gapFinding(sel.groups, g, a.describe(g.Span)))
		}
	}
	for _, k := range links.Forks {
		out.note(forkFinding(links, k, a.describe))
	}
	if f == CSV { // its rows say when they were anchored
		links = a.byFirstAnchor(links)
	}

	var pieces []chain.Piece
	empties := map[[16]byte]bool{}
	for _, c := range links.Chains {
		for _, p := range c.Pieces {
			s, id := &a.spans[p.Span], a.sites[p.Span].id
			if p.From < s.FirstSeq+s.Count || s.Count == 0 && !empties[id] {
				pieces = append(pieces, p)
			}
			if s.Count == 0 {
				empties[id] = true
			}
		}
	}
	slices.SortStableFunc(pieces, func(p, q chain.Piece) int {
		return cmp.Or(cmp.Compare(sel.chainOf[p.Span], sel.chainOf[q.Span]), cmp.Compare(p.From, q.From))
	})
	return pieces, nil
}

// exportWindow reads pieces in the order they are stored, so that each frame is
// fetched once, and writes them in the order given.
func (a *Archive) exportWindow(ctx context.Context, w io.Writer, result *Exported, pieces []chain.Piece, render func(io.Writer, chain.Piece, *chain.Segment) (int64, error)) error {
	type rendered struct {
		chain.Piece
		offset, length int64
		done           bool
	}
	bySpan := make(map[int]*rendered, len(pieces))
	for _, p := range pieces {
		bySpan[p.Span] = &rendered{Piece: p}
	}
	var text spool.Buffer
	defer text.Close()
	buffered := bufio.NewWriterSize(&text, 1<<20)
	size := func() int64 { return text.Size() + int64(buffered.Buffered()) }
	var err error
	for todo := bySpan; len(todo) > 0 && err == nil; {
		err = a.readSpans(ctx, &result.Outcome, slices.Sorted(maps.Keys(todo)), chain.Options{Text: true}, func(span int, s *chain.Segment) error {
			r := todo[span]
			r.offset, r.done = size(), true
			records, err := render(buffered, chain.Piece{Span: span, From: r.From}, s)
			r.length, result.Records = size()-r.offset, result.Records+records
			return err
		})
		// What is damaged may have been archived again.
		again := map[int]*rendered{}
		for span, r := range todo {
			if !r.done {
				if next := a.nextCopy(span); next >= 0 {
					again[next] = r
				}
			}
		}
		todo = again
	}
	if err = cmp.Or(err, buffered.Flush()); err != nil {
		return err
	}
	for _, p := range pieces {
		if _, err := io.Copy(w, io.NewSectionReader(&text, bySpan[p.Span].offset, bySpan[p.Span].length)); err != nil {
			return err
		}
	}
	return nil
}

// nextCopy returns a later span with the same records that can be read, or -1.
func (a *Archive) nextCopy(span int) int {
	for next := span + 1; next < len(a.spans); next++ {
		if e := a.sites[next].entry; a.spans[next] == a.spans[span] && e.believed() && e.batch.readable() {
			return next
		}
	}
	return -1
}
