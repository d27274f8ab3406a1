package verify

import (
	"context"
	"errors"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/holdfast-audit/holdfast/chain"
	"github.com/holdfast-audit/holdfast/internal/format"
	"github.com/holdfast-audit/holdfast/internal/input"
)

// CopyReport says whether a copy of some bundles has the records that were anchored.
type CopyReport struct {
	Outcome
	Records int64 `json:"records"`
	// Anchored is when the last of its records was first anchored, if all were.
	Anchored    time.Time     `json:"anchored,omitzero"`
	Segments    []CopySegment `json:"segments"`
	Independent bool          `json:"independent"`
	Trust       chain.Hash    `json:"trust"`
}

// CopySegment is one bundle of a copy.
type CopySegment struct {
	FinalHash chain.Hash `json:"finalHash"`
	FirstSeq  int64      `json:"firstSeq"`
	Records   int64      `json:"records"`
	// Anchored is when the last of its records was first anchored, and Entry says
	// where. They are not set unless all of its records were.
	Anchored time.Time `json:"anchored,omitzero"`
	Entry    int64     `json:"entry,omitempty"`
	// Exact says that this very bundle was anchored, its header included.
	Exact bool `json:"exact"`
}

// Copy settles whether the bundles in r have the records that were anchored.
// It fails if they differ, and also if the archive has a rival version of them.
// Of the options it takes the earlier heads. The error is r's.
func (a *Archive) Copy(ctx context.Context, r io.Reader, o Options) (*CopyReport, error) {
	d, err := a.dispute(ctx, r, o)
	if err != nil {
		return nil, err
	}
	return d.CopyReport, nil
}

// Receipt returns a proof that the finalHash of each bundle in r was anchored.
// It has no records. If the bundles fail [Archive.Copy], there is only a verdict.
func (a *Archive) Receipt(ctx context.Context, r io.Reader) ([]byte, *ProofReport, error) {
	d, err := a.dispute(ctx, r, Options{})
	if err != nil {
		return nil, nil, err
	}
	var spans []int
	for _, c := range d.copies {
		if c.ending >= 0 {
			spans = append(spans, c.ending)
		} else if d.Verdict == Valid {
			d.fail(newFinding(KindNotAnchored, c.FinalHash, "the records are anchored inside a longer segment, and no leaf has finalHash %s; prove their run instead", c.FinalHash))
		}
	}
	if d.decide(a.settings.Accept); d.Verdict != Valid || len(spans) == 0 {
		return nil, &ProofReport{Outcome: d.Outcome, Scope: ScopeArchive, Anchors: []Anchoring{}, Trust: d.Trust}, nil
	}
	slices.SortFunc(spans, a.inLedgerOrder)
	proof := &format.Proof{}
	if err := a.cite(ctx, proof, slices.Compact(spans)); err != nil {
		return nil, nil, err
	}
	return a.issue(ctx, &Outcome{Findings: d.Findings, Unchecked: d.Unchecked}, proof, &selected{whole: true})
}

// dispute is the comparison of a copy with the archive.
type dispute struct {
	*CopyReport
	archive *Archive
	copies  []*copied
	whole   bool
	// withRun has the archive's spans with each of the copy's runs.
	withRun map[string][]int
	// groups has the chains of the archive's spans and, after those, the copy's.
	groups   *chain.Links
	chainOf  []int32
	load     chain.HashLoader
	believed map[int32][]reaching
}

type copied struct {
	*chain.Segment
	// ending is the best span that has all its records and ends as it does, or -1.
	ending int
}

func (a *Archive) dispute(ctx context.Context, r io.Reader, o Options) (*dispute, error) {
	d := &dispute{archive: a, believed: map[int32][]reaching{}, CopyReport: &CopyReport{Segments: []CopySegment{}, Trust: a.reader.Trust.Fingerprint()}}
	defer d.decide(a.settings.Accept)
	runs, err := d.read(r)
	if err != nil || len(d.copies) == 0 {
		return d, err
	}
	heads := a.earlierHeads(ctx, &d.Outcome, o)
	d.withRun, d.whole = a.survey(ctx, &d.Outcome, runs)
	a.holdAgainst(&d.Outcome, heads, d.whole)
	if err := d.compare(ctx); err != nil {
		d.unreachable(err)
	}
	return d, nil
}

// read takes in the copy, and returns its run ids.
func (d *dispute) read(r io.Reader) ([]string, error) {
	runs := map[string]bool{}
	take := func(s *chain.Segment, err error) error {
		if input.Refused(err) {
			f := newFinding(KindBrokenSegment, err, "the copy does not agree with itself: %v", err)
			f.Advice = advice[KindRewritten]
			if invalid, ok := errors.AsType[*chain.Error](err); ok && invalid.Code == chain.NotBundle {
				f.Message = "the file has something other than a bundle: " + err.Error()
				f.Advice = "a proof goes with --proof, and an event log has no hashes of its own to compare"
			} else if ok {
				f.Seq = invalid.Seq
			}
			d.fail(f)
			return nil
		}
		if err == nil {
			d.copies = append(d.copies, &copied{s, -1})
			for _, run := range s.Runs {
				runs[run.ID] = true
			}
		}
		return err
	}
	text, err := input.Decode(r)
	if err != nil {
		return nil, take(nil, err)
	}
	defer text.Close()
	for s, err := range chain.Read(text, chain.Options{Runs: true, Hashes: true}) {
		if err := take(s, err); err != nil {
			return nil, err
		}
	}
	delete(runs, chain.Unattributed) // every chain may have it
	return slices.Collect(maps.Keys(runs)), nil
}

func (d *dispute) compare(ctx context.Context) (err error) {
	a := d.archive
	spans, stored := slices.Clone(a.spans), a.hashLoader(ctx, &d.Outcome, a.sites)
	for _, c := range d.copies {
		spans = append(spans, c.Span)
	}
	// A copy of one run can have thousands of slices of the same segment.
	last, lastHashes := -1, []chain.Hash(nil)
	d.load = func(span int) ([]chain.Hash, error) {
		if span >= len(a.spans) {
			return d.copies[span-len(a.spans)].Hashes, nil
		} else if span != last {
			hashes, err := stored(span)
			if err != nil {
				return nil, err
			}
			last, lastHashes = span, hashes
		}
		return lastHashes, nil
	}
	if d.groups, err = chain.Group(spans, d.load); err != nil {
		return err
	}
	d.chainOf = chainIndexes(d.groups, len(spans))
	byEnd := map[chain.Hash][]int{}
	for _, c := range d.copies {
		byEnd[c.FinalHash] = nil
	}
	for i := range a.spans {
		if list, ok := byEnd[a.spans[i].FinalHash]; ok && a.sites[i].entry.believed() {
			byEnd[a.spans[i].FinalHash] = append(list, i)
		}
	}

	all, reach := true, map[int32]int64{}
	d.Independent = true
	for i, c := range d.copies {
		own := d.chainOf[len(a.spans)+i]
		result := CopySegment{FinalHash: c.FinalHash, FirstSeq: c.FirstSeq, Records: c.Count, Exact: d.matchEnding(c, byEnd[c.FinalHash])}
		last := c.ending
		if last < 0 {
			if last, err = d.matchRecords(c, own); err != nil {
				return err
			}
		}
		if all = all && last >= 0; last >= 0 {
			e := a.sites[last].entry
			result.Anchored, result.Entry, d.Independent = e.proved, e.Index, d.Independent && e.independent
			d.Anchored, reach[own] = slices.MaxFunc([]time.Time{d.Anchored, e.proved}, time.Time.Compare), max(reach[own], c.FirstSeq+c.Count)
			d.checkRivalRuns(c, own, last)
			if !result.Exact {
				d.note(newFinding(KindHeader, nil, "the records were anchored in a bundle with another header or extent, so what this copy says outside its records is not proved"))
			}
		}
		d.Records, d.Segments = d.Records+c.Count, append(d.Segments, result)
	}
	if !all {
		d.Anchored, d.Independent = time.Time{}, false
	} else if !d.Independent {
		d.note(localAuthorityNote("these anchors rest"))
	}
	return d.checkForks(ctx, reach)
}
