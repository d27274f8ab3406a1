package eventlog

import (
	"bufio"
	"bytes"
	"errors"
	"io"
)

// lineScanner splits JSON Lines into entries. Where an entry ends never depends
// on the text after it, so a file that grows keeps the entries it had.
type lineScanner struct {
	in     *bufio.Reader
	parser *parser

	line  int
	rest  []byte // what is left of the line, without its end
	whole bool   // rest is the whole line
	ended bool   // the line has its newline
	long  []byte // backs a line that outgrew the reader's buffer

	tail *entry // the half-written last line, once next has returned io.EOF
}

// next returns an entry that is valid until the next call, or io.EOF.
func (s *lineScanner) next() (entry, error) {
	for len(trimStart(s.rest)) == 0 {
		if err := s.readLine(); err != nil {
			return entry{}, err
		}
	}
	text, whole := trimStart(s.rest), s.whole
	s.whole = false
	if text[0] != '{' {
		return s.torn(nil, s.line)
	}
	if len(bytes.TrimRight(text, space)) == 1 {
		return s.block()
	}
	if whole { // the usual line, which needs no search for the object's end
		if e, err := s.parser.event(text, s.line); err != nil || !e.torn {
			s.rest = nil
			return e, err
		}
	}
	// An object counts before its newline is there, so it must also count when
	// something else arrives in the newline's place.
	if n := new(nesting).feed(text); n > 0 {
		if e, err := s.parser.event(text[:n], s.line); err != nil || !e.torn {
			s.rest = text[n:]
			if bytes.HasPrefix(s.rest, []byte(`,"prevHash"`)) {
				err = at(s.line, ErrDamagedBundle) // it was the payload of a record
			}
			return e, err
		}
	}
	return s.torn(nil, s.line)
}

// block reads a pretty-printed event, whose first line is a lone brace.
func (s *lineScanner) block() (entry, error) {
	first, margin := s.line, indent(s.rest)
	text := append(bytes.Clone(s.rest), '\n')
	depth := 1
	for {
		err := s.readLine()
		if errors.Is(err, io.EOF) {
			return s.halfWritten(text[:len(text)-1], first)
		} else if err != nil {
			return entry{}, err
		}
		start := trimStart(s.rest)
		if len(start) == 0 {
			continue
		}
		if start[0] == '{' && indent(s.rest) <= margin { // the next event: this one was torn
			return tornEntry(text[:len(text)-1], first)
		}
		s.whole = false
		if len(text)+len(s.rest) > maxText {
			return entry{}, at(first, ErrTooLong)
		}
		n := nesting{depth: depth}
		if end := n.feed(s.rest); end > 0 {
			if e, err := s.parser.event(trimStart(append(text, s.rest[:end]...)), first); err != nil || !e.torn {
				s.rest = s.rest[end:]
				return e, err
			}
			return s.torn(text, first)
		}
		text, depth = append(append(text, s.rest...), '\n'), n.depth
	}
}

func indent(line []byte) int { return len(line) - len(bytes.TrimLeft(line, " \t")) }

// torn returns text and the rest of the line as raw text.
func (s *lineScanner) torn(text []byte, line int) (entry, error) {
	text, s.rest = append(text, s.rest...), nil
	if !s.ended {
		return s.halfWritten(text, line)
	}
	return tornEntry(text, line)
}

func (s *lineScanner) halfWritten(text []byte, line int) (entry, error) {
	s.tail = &entry{line: line, torn: true, text: text}
	return entry{}, io.EOF
}

func tornEntry(text []byte, line int) (entry, error) {
	if mentionsBundle(text) {
		return entry{}, at(line, ErrDamagedBundle)
	}
	return entry{line: line, torn: true, text: text}, nil
}

func (s *lineScanner) readLine() error {
	s.rest = nil
	if s.line > 0 && !s.ended {
		return io.EOF // though the file may have grown since: this line is cut here
	}
	s.line++
	line, err := s.in.ReadSlice('\n')
	if errors.Is(err, bufio.ErrBufferFull) {
		s.long = append(s.long[:0], line...)
		for errors.Is(err, bufio.ErrBufferFull) {
			line, err = s.in.ReadSlice('\n')
			if len(s.long)+len(line) > maxText {
				return at(s.line, ErrTooLong)
			}
			s.long = append(s.long, line...)
		}
		line = s.long
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	line, s.ended = bytes.CutSuffix(line, []byte("\n"))
	s.rest, s.whole = bytes.TrimPrefix(bytes.TrimSuffix(line, []byte("\r")), bom), true
	return nil
}
