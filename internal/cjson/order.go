package cjson

import (
	"cmp"
	"fmt"
	"slices"
	"unicode/utf16"
)

// A member is a key and its value in the flat text.
type member struct {
	start, colon, end int
	closed            int // how many unsorted objects had closed by its end
}

// An extent is a stretch of the flat text.
type extent struct{ start, end, closed int }

// An unsorted object has its members at flat[start:end], and belongs in the
// order of moved[first:last].
type unsorted struct {
	start, end  int
	first, last int
	before      int // how many unsorted objects had closed by its start
}

// order checks the keys of the object that closes at src[i].
func (s *Scanner) order(members []member, before, i int) {
	flat := s.flatText(i)
	compare := func(a, b member) int { return compareKeys(flat[a.start+1:a.colon-1], flat[b.start+1:b.colon-1]) }
	sorted := true
	for n := 1; n < len(members) && sorted; n++ {
		sorted = compare(members[n-1], members[n]) < 0
	}
	if sorted {
		return
	}
	o := unsorted{start: members[0].start, end: len(flat), first: len(s.moved), before: before}
	slices.SortFunc(members, compare)
	for n, m := range members {
		if n > 0 && s.err == nil && compare(members[n-1], m) == 0 {
			s.flaw(i, fmt.Errorf("duplicate key %.64q", flat[m.start+1:m.colon-1]))
		}
		s.moved = append(s.moved, extent{m.start, m.end, m.closed})
	}
	o.last = len(s.moved)
	s.unsorted = append(s.unsorted, o)
}

// inOrder returns the flat text with every object's members sorted.
func (s *Scanner) inOrder(flat []byte) []byte {
	if len(s.unsorted) == 0 {
		return flat
	}
	s.out = slices.Grow(s.out[:0], len(flat))[:len(flat)]
	s.place(s.out, flat, extent{0, len(flat), len(s.unsorted)})
	return s.out
}

// place copies e to the start of out, sorting the objects in it from the last
// to the first. Sorting changes no length, so each byte's place is known.
func (s *Scanner) place(out, flat []byte, e extent) {
	for e.closed > 0 && s.unsorted[e.closed-1].start > e.start {
		o := &s.unsorted[e.closed-1]
		at := o.start - e.start
		for _, m := range s.moved[o.first:o.last] {
			s.place(out[at:], flat, m)
			at += m.end - m.start
			out[at] = ','
			at++
		}
		copy(out[at-1:], flat[o.end:e.end])
		e.end, e.closed = o.start, o.before
	}
	copy(out, flat[e.start:e.end])
}

// compareKeys orders the insides of two canonical strings by UTF-16 code unit.
func compareKeys(a, b []byte) int {
	for len(a) > 0 && len(b) > 0 {
		x, n := decodeChar(a)
		y, m := decodeChar(b)
		if x != y {
			// A lone surrogate can equal the first half of a pair. What follows
			// it then decides, and that is never a second half.
			x1, x2 := units(x, a[n:])
			y1, y2 := units(y, b[m:])
			return cmp.Or(cmp.Compare(x1, y1), cmp.Compare(x2, y2))
		}
		a, b = a[n:], b[m:]
	}
	return cmp.Compare(len(a), len(b))
}

// units returns the first two code units of r followed by rest, or -1.
func units(r rune, rest []byte) (first, second rune) {
	switch {
	case r > 0xffff:
		return utf16.EncodeRune(r)
	case len(rest) == 0:
		return r, -1
	}
	next, _ := decodeChar(rest)
	second, _ = units(next, nil)
	return r, second
}
