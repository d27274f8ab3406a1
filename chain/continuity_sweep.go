package chain

import (
	"errors"
	"slices"
)

// sweep walks one chain's spans by ascending seq, and compares each with the
// earlier ones that reach into it.
type sweep struct {
	spans []Span
	load  HashLoader
	links *Links
	chain int
	// open has the spans that brought new records and have not ended yet. In a
	// chain without overlaps or forks it never holds more than one.
	open []*openSpan
	// forks maps the point where branches part to its place in links.Forks.
	forks map[point]int
}

type openSpan struct {
	*Span
	index  int
	hashes []Hash
}

func (s *sweep) run() error {
	pieces := s.links.Chains[s.chain].Pieces
	for i, p := range pieces {
		x := &openSpan{Span: &s.spans[p.Span], index: p.Span}
		s.open = slices.DeleteFunc(s.open, func(a *openSpan) bool { return a.end().next <= x.FirstSeq })
		from, err := s.firstNew(x)
		if err != nil {
			return err
		}
		pieces[i].From = from
		if fresh := x.end().next - from; fresh > 0 {
			s.links.Records += fresh
			s.open = append(s.open, x)
		}
	}
	return nil
}

// firstNew returns the seq of the first record of x that no open span has.
func (s *sweep) firstNew(x *openSpan) (int64, error) {
	from := x.FirstSeq
	if x.Count == 0 {
		return from, nil
	}
	for _, a := range s.open {
		differs, err := s.compare(a, x)
		if errors.Is(err, ErrUnavailable) {
			differs, err = s.assume(a, x), nil
		}
		if err != nil {
			return 0, err
		}
		from = max(from, differs)
	}
	return from, nil
}

// compare returns the seq up to which x repeats a, and notes a fork if they
// part there. It loads as few records as it can.
func (s *sweep) compare(a, x *openSpan) (int64, error) {
	if a.end() == x.end() {
		return x.end().next, nil
	}
	if before, err := s.hashAt(a, x.FirstSeq-1); err != nil || before != x.ChainHead {
		return x.FirstSeq, err // on another branch already
	}
	agree := func(seq int64) (ours, theirs Hash, err error) {
		if ours, err = s.hashAt(a, seq); err == nil {
			theirs, err = s.hashAt(x, seq)
		}
		return ours, theirs, err
	}
	end := min(a.end().next, x.end().next)
	if a.FirstSeq != x.FirstSeq || a.FirstHash == x.FirstHash {
		// If the last shared seq agrees, so does every one before it.
		if ours, theirs, err := agree(end - 1); err != nil || ours == theirs {
			return end, err
		}
	}
	for at := (point{x.FirstSeq, x.ChainHead}); ; at.next++ {
		ours, theirs, err := agree(at.next)
		if errors.Is(err, ErrUnavailable) {
			return s.forkBefore(end, a, x), nil
		} else if err != nil {
			return 0, err
		}
		if ours != theirs {
			s.fork(at, a, x, ours, theirs)
			return at.next, nil
		}
		at.hash = ours
	}
}

// assume stands in for compare when records are not available.
func (s *sweep) assume(a, x *openSpan) int64 {
	end := min(a.end().next, x.end().next)
	if a.end().next == x.end().next {
		return s.forkBefore(end, a, x)
	}
	s.links.Uncompared++
	return end
}

// forkBefore notes a fork that two hashes at one seq prove, though not where it began.
func (s *sweep) forkBefore(end int64, a, x *openSpan) int64 {
	if len(s.forks) == 0 {
		s.fork(point{next: end - 1}, a, x)
	}
	return end - 1
}

func (s *sweep) hashAt(a *openSpan, seq int64) (hash Hash, err error) {
	switch seq {
	case a.FirstSeq - 1:
		return a.ChainHead, nil
	case a.FirstSeq:
		return a.FirstHash, nil
	case a.end().next - 1:
		return a.FinalHash, nil
	}
	if a.hashes == nil {
		if a.hashes, err = s.load(a.index); err != nil {
			return hash, err
		}
	}
	return a.hashes[seq-a.FirstSeq], nil
}

func (s *sweep) fork(at point, a, x *openSpan, branches ...Hash) {
	i, known := s.forks[at]
	if !known {
		if s.forks == nil {
			s.forks = map[point]int{}
		}
		i = len(s.links.Forks)
		s.forks[at] = i
		s.links.Forks = append(s.links.Forks, Fork{Chain: s.chain, Seq: at.next, Spans: [2]int{a.index, x.index}})
	}
	f := &s.links.Forks[i]
	for _, hash := range branches {
		if k, found := slices.BinarySearchFunc(f.Branches, hash, func(p, q Hash) int { return slices.Compare(p[:], q[:]) }); !found {
			f.Branches = slices.Insert(f.Branches, k, hash)
		}
	}
}
