package eventlog

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
)

// maxOpening is how many entries may come before the first certain event.
const maxOpening = 8

var errNoEvent = fmt.Errorf("%w: it does not start with a JSON object that has an RFC 3339 time or timestamp, or a kind and a session_id", ErrNotEvents)

func chainLines(in *bufio.Reader, p *parser, out *output) error {
	s := lineScanner{in: in, parser: p}
	opening, found, err := s.opening()
	switch {
	case err != nil:
		return err
	case found:
	case len(opening) == 0 && s.tail == nil:
		return nil
	case s.tail != nil && mentionsBundle(s.tail.text):
		return at(s.tail.line, ErrDamagedBundle)
	case out.Final || !s.mayBecomeLog(opening):
		return errNoEvent
	case len(opening) > 0:
		report(out.Waiting, opening[0].line)
		return nil
	default:
		report(out.Waiting, s.tail.line)
		return nil
	}

	name := sha256.Sum256(opening[0].text)
	b := newBuilder(out, p.digest, "lines", name[:])
	if first := opening[len(opening)-1]; first.timed {
		b.time = first.time
	}
	for i := range opening {
		if err := b.add(&opening[i]); err != nil {
			return err
		}
	}
	for {
		e, err := s.next()
		if errors.Is(err, io.EOF) {
			return chainTail(s.tail, b)
		} else if err != nil {
			return err
		}
		if err := b.add(&e); err != nil {
			return err
		}
	}
}

// chainTail deals with a half-written last line. On the file's own chain it
// would make a fork of the same file, sent again once the line is whole.
func chainTail(tail *entry, file *builder) error {
	switch out := file.out; {
	case tail == nil:
		return nil
	case mentionsBundle(tail.text) && (out.Final || bundleStart.Match(trimStart(tail.text))):
		return at(tail.line, ErrDamagedBundle)
	case !out.Final:
		report(out.Waiting, tail.line)
		return nil
	default:
		name := sha256.Sum256(fmt.Appendf(nil, "%x\n%s", out.chain.Hash(out.chain.Len()), tail.text))
		if err := out.close(); err != nil {
			return err
		}
		b := newBuilder(out, file.digest, "tail", name[:])
		b.time = file.time
		return b.add(tail)
	}
}

// opening reads up to the first entry that shows this to be an event log. Before
// it may stand torn events, and a first line that is anything but the start of a
// list, as when a file lost its beginning.
func (s *lineScanner) opening() (entries []entry, found bool, err error) {
	for size := 0; len(entries) <= maxOpening && size <= maxText; {
		e, err := s.next()
		if errors.Is(err, io.EOF) {
			return entries, false, nil
		} else if err != nil {
			return nil, false, err
		}
		if e.marked {
			return append(entries, e), true, nil
		}
		if !startsLikeEvent(e.text) && (len(entries) > 0 || bytes.HasSuffix(bytes.TrimRight(e.text, space), []byte("["))) {
			break
		}
		e.text, e.session, e.chat, e.kind = bytes.Clone(e.text), bytes.Clone(e.session), bytes.Clone(e.chat), bytes.Clone(e.kind)
		entries, size = append(entries, e), size+len(e.text)
	}
	return nil, false, errNoEvent
}

// mayBecomeLog reports whether an input that has no event yet ends with the
// beginning of one.
func (s *lineScanner) mayBecomeLog(opening []entry) bool {
	last := s.tail
	if last == nil && len(opening) > 0 {
		last = &opening[len(opening)-1]
	}
	return last != nil && last.torn && startsLikeEvent(last.text)
}
