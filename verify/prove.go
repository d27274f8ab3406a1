package verify

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/holdfast-audit/holdfast/chain"
	"github.com/holdfast-audit/holdfast/internal/format"
)

// ErrProofTooLarge means that a run has too many records for a proof. Export it instead.
var ErrProofTooLarge = format.ErrProofTooLarge

// Prove returns a proof with one run's records and no other run's, and the
// verdict that it gets against this archive. A run with a gap or a fork has a
// proof that shows it. If no record can be read, or some are in cold storage,
// there is a verdict and no proof.
//
// chainID is as [Selection.Chain], and the errors are those of [Archive.Export].
func (a *Archive) Prove(ctx context.Context, run, chainID string) ([]byte, *ProofReport, error) {
	if run == "" {
		return nil, nil, fmt.Errorf("a run with no id is %w", ErrNoMatch)
	}
	var out Outcome
	sel, err := a.choose(ctx, &out, Selection{Run: run, Chain: chainID})
	if err != nil {
		return nil, nil, err
	}
	p := &prover{Archive: a, sel: sel, proof: &format.Proof{Run: run}}
	if err := p.gather(ctx, &out); err != nil {
		return nil, nil, err
	}
	// A proof without a cold pack's records would look as if they had been dropped.
	cold := slices.ContainsFunc(sel.spans, func(span int) bool { return p.shares[a.sites[span].id] == nil && a.sites[span].entry.batch.pack.cold })
	if len(p.proof.Records) == 0 || cold {
		if !cold {
			out.unknown(newFinding(KindExpired, run, "no record of run %q can be read", run))
		}
		out.decide(a.settings.Accept)
		return nil, &ProofReport{Outcome: out, Scope: ScopeArchive, Run: run, Anchors: []Anchoring{}, Trust: a.reader.Trust.Fingerprint()}, nil
	}
	return a.issue(ctx, &out, p.proof, sel)
}

// issue checks a new proof as its reader will, from its text.
func (a *Archive) issue(ctx context.Context, out *Outcome, proof *format.Proof, sel *selected) ([]byte, *ProofReport, error) {
	text, err := proof.Marshal()
	if err != nil {
		return nil, nil, err
	}
	c, err := readProof(bytes.NewReader(text), a.reader.Trust, a.settings)
	if err != nil {
		return nil, nil, err
	}
	if c.Scope = ScopeArchive; c.sound {
		err = a.holdProof(ctx, c, sel)
	}
	c.merge(out)
	return text, c.finish(), err
}

type prover struct {
	*Archive
	sel   *selected
	proof *format.Proof
	// shares has what each segment has of the run, by the segment's id.
	shares map[[16]byte]*share
}

type share struct {
	records []chain.Record // only of the chains asked for
	format.Withheld
}

func (p *prover) gather(ctx context.Context, out *Outcome) error {
	if err := p.readShares(ctx, out); err != nil {
		return err
	}
	// A batch's run leaf covers all its parts, so a batch with one that could not
	// be read cannot be cited at all.
	unusable := map[*entry]bool{}
	for _, span := range p.sel.withRun {
		if at := p.sites[span]; p.shares[at.id] == nil || !at.entry.believed() {
			unusable[at.entry] = true
		}
	}
	usable := func(spans []int) []int {
		return slices.DeleteFunc(slices.Clone(spans), func(span int) bool { return unusable[p.sites[span].entry] })
	}
	disclosed := usable(p.sel.spans)
	// Linking a chain can cite a batch that has the run id in another chain, which
	// must then be linked in its turn.
	var withheld, cited []int
	for grown := true; grown; {
		// An expired segment's leaf still links the chain.
		cited = slices.DeleteFunc(p.across(p.sel, disclosed, withheld), func(span int) bool {
			return unusable[p.sites[span].entry] && !p.gone(p.sites[span].entry)
		})
		entries := map[*entry]bool{}
		for _, span := range cited {
			entries[p.sites[span].entry] = true
		}
		before := len(withheld)
		withheld = slices.DeleteFunc(usable(p.sel.withRun), func(span int) bool { return !entries[p.sites[span].entry] || contains(disclosed, span) })
		grown = len(withheld) > before
	}
	p.proof.OneChain = slices.ContainsFunc(p.sel.withRun, func(span int) bool {
		return !contains(p.sel.spans, span) && p.sites[span].entry.believed()
	})
	place := p.listRecords(disclosed)
	if err := p.cite(ctx, p.proof, cited); err != nil {
		return err
	}
	p.proof.Runs = slices.DeleteFunc(p.proof.Runs, func(l format.ProofLeaf) bool { return unusable[p.entryAt(l.Entry)] })
	for i, span := range cited {
		p.proof.Segments[i].Expired = unusable[p.sites[span].entry]
		if s := p.shares[p.sites[span].id]; contains(disclosed, span) {
			p.proof.Segments[i].Holds = stretches(s.records, place)
		} else if contains(withheld, span) {
			p.proof.Segments[i].Withheld = &s.Withheld
		}
	}
	return nil
}

func contains(ascending []int, n int) bool {
	_, ok := slices.BinarySearch(ascending, n)
	return ok
}

// readShares reads one copy of each segment that has the run id.
func (p *prover) readShares(ctx context.Context, out *Outcome) error {
	readable, err := p.keepReadable(ctx, out, p.sel.withRun)
	if err != nil {
		return err
	}
	listed := map[[16]byte]bool{}
	readable = slices.DeleteFunc(readable, func(span int) (again bool) {
		id := p.sites[span].id
		again, listed[id] = listed[id], true
		return again
	})
	wanted := map[[16]byte]bool{}
	for _, span := range p.sel.spans {
		wanted[p.sites[span].id] = true
	}
	p.shares = map[[16]byte]*share{}
	size := 0
	return p.readSpans(ctx, out, readable, chain.Options{Text: true}, func(span int, segment *chain.Segment) error {
		id, s := p.sites[span].id, &share{}
		var digest chain.RunDigest
		for r, err := range segment.Records() {
			if err != nil {
				return err
			}
			if r.RunID != p.proof.Run {
				continue
			}
			digest.Add(r.Seq, r.Hash)
			if s.Records++; wanted[id] {
				r.Text = slices.Clone(r.Text)
				s.records, size = append(s.records, r), size+len(r.Text)
			}
			if size > 2*format.MaxProof { // snapshots may repeat records
				return ErrProofTooLarge
			}
		}
		s.Digest, p.shares[id] = digest.Sum(), s
		return nil
	})
}

// listRecords puts each record into the proof once, and returns their places.
func (p *prover) listRecords(disclosed []int) map[chain.Hash]int {
	byChain := map[int32][]chain.Record{}
	for _, span := range disclosed {
		byChain[p.sel.chainOf[span]] = append(byChain[p.sel.chainOf[span]], p.shares[p.sites[span].id].records...)
	}
	chains := slices.Collect(maps.Values(byChain))
	for i, records := range chains {
		slices.SortFunc(records, compareRecords)
		chains[i] = slices.CompactFunc(records, func(a, b chain.Record) bool { return a.Hash == b.Hash })
	}
	slices.SortFunc(chains, func(a, b []chain.Record) int {
		return cmp.Or(cmp.Compare(a[0].Time, b[0].Time), compareRecords(a[0], b[0]))
	})
	p.proof.Records = slices.Concat(chains...)
	place := make(map[chain.Hash]int, len(p.proof.Records))
	for i, r := range p.proof.Records {
		place[r.Hash] = i
	}
	return place
}

func stretches(records []chain.Record, place map[chain.Hash]int) (list [][2]int) {
	for _, r := range records {
		if i, n := place[r.Hash], len(list); n > 0 && list[n-1][1] == i-1 {
			list[n-1][1] = i
		} else {
			list = append(list, [2]int{i, i})
		}
	}
	return list
}
