package eventlog

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"

	"github.com/holdfast-audit/holdfast/internal/spool"
)

var errArrayCut = fmt.Errorf("%w: the array has no closing bracket; was it cut short?", ErrNotEvents)

// chainArray reads the array twice, since its first record depends on all of it.
func chainArray(in io.Reader, p *parser, out *output) error {
	var copied spool.Buffer
	defer copied.Close()
	name, first := sha256.New(), true
	err := scanArray(io.TeeReader(in, &copied), p, func(e *entry) error {
		if first && !e.marked && (!e.torn || !startsLikeEvent(e.text)) {
			return errNoEvent
		}
		first = false
		name.Write(e.text)
		name.Write([]byte("\n"))
		return nil
	})
	if err != nil {
		return err
	}
	return scanArray(copied.Reader(), p, newBuilder(out, p.digest, "array", name.Sum(nil)).add)
}

// scanArray calls each with the elements of an input that opensArray.
func scanArray(r io.Reader, p *parser, each func(*entry) error) error {
	s := arrayScanner{in: bufio.NewReaderSize(r, 32<<10), line: 1}
	opening, err := s.in.ReadBytes('[')
	if err != nil {
		return err
	}
	s.line += bytes.Count(opening, []byte("\n"))
	c, err := s.token()
	for first := true; err == nil && c != ']'; first = false {
		if !first {
			if c != ',' {
				return at(s.line, fmt.Errorf("%w: a comma is missing in the array", ErrNotEvents))
			}
			if c, err = s.token(); err != nil {
				break
			}
		}
		if c != '{' {
			return at(s.line, fmt.Errorf("%w: an element of the array is not an object, or a comma is left over", ErrNotEvents))
		}
		if err = s.element(p, each); err == nil {
			c, err = s.token()
		}
	}
	if errors.Is(err, io.EOF) {
		return errArrayCut
	} else if err != nil {
		return err
	}
	if _, err = s.token(); errors.Is(err, io.EOF) {
		return nil
	} else if err != nil {
		return err
	}
	return at(s.line, fmt.Errorf("%w: text follows the array; give each array a file of its own", ErrNotEvents))
}

type arrayScanner struct {
	in   *bufio.Reader
	line int
	text []byte
}

// token returns the next byte that is not whitespace.
func (s *arrayScanner) token() (byte, error) {
	for {
		switch c, err := s.in.ReadByte(); {
		case err != nil:
			return 0, err
		case c == '\n':
			s.line++
		case c != ' ' && c != '\t' && c != '\r':
			return c, nil
		}
	}
}

// element reads the object whose opening brace was the last token.
func (s *arrayScanner) element(p *parser, each func(*entry) error) error {
	s.text = append(s.text[:0], '{')
	for n, end := (nesting{depth: 1}), -1; end < 0; {
		if _, err := s.in.Peek(1); err != nil {
			return err
		}
		piece, _ := s.in.Peek(s.in.Buffered())
		if end = n.feed(piece); end > 0 {
			piece = piece[:end]
		}
		if len(s.text)+len(piece) > maxText {
			return at(s.line, ErrTooLong)
		}
		s.text = append(s.text, piece...)
		_, _ = s.in.Discard(len(piece)) // cannot fail: the bytes are buffered
	}
	e, err := p.event(s.text, s.line)
	if err == nil && e.torn {
		e, err = tornEntry(s.text, s.line)
	}
	if err != nil {
		return err
	}
	s.line += bytes.Count(s.text, []byte("\n"))
	return each(&e)
}
