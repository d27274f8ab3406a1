package chain

import (
	"bytes"
	"errors"
	"io"
	"iter"
	"runtime"
	"sync"

	"github.com/holdfast-audit/holdfast/internal/cjson"
	"github.com/holdfast-audit/holdfast/internal/parallel"
)

const (
	chunkSize  = 512 << 10
	headroom   = 16 << 10 // for the value that the chunk before ended in
	maxWorkers = 8        // more would only wait for the parser
)

// A chunk is a stretch of input, cut anywhere.
//
// Other cores examine its records before the parser gets there. They can only
// guess where records start, but a guess cannot mislead: what a value says
// depends on its bytes alone, and the parser uses an examined record only when
// it arrives at that very byte.
type chunk struct {
	memory []byte // headroom, then data
	data   []byte
	base   int64 // the offset of data[0] in the input
	err    error // what ended the input after data

	examined []examined
	passed   int    // how many of them lie behind the parser
	texts    []byte // their texts that are not part of data
}

type examined struct {
	facts
	start, end int // in data
}

var chunks = sync.Pool{New: func() any { return &chunk{memory: make([]byte, headroom+chunkSize)} }}

func (c *chunk) release() {
	if c != nil {
		*c = chunk{memory: c.memory, examined: c.examined[:0], texts: c.texts[:0]}
		chunks.Put(c)
	}
}

// prepend returns b followed by the chunk's data.
func (c *chunk) prepend(b []byte) []byte {
	joined := c.memory[headroom-len(b) : headroom+len(c.data)]
	copy(joined, b)
	return joined
}

// recordAt returns the examined record that starts at an offset, or nil.
func (c *chunk) recordAt(offset int64) *examined {
	for ; c != nil && c.passed < len(c.examined); c.passed++ {
		switch r := &c.examined[c.passed]; {
		case c.base+int64(r.start) == offset:
			return r
		case c.base+int64(r.start) > offset:
			return nil
		}
	}
	return nil
}

// examine checks whatever looks like a record: an object in an array.
func (c *chunk) examine(o Options) {
	e := examiners.Get().(*examiner)
	defer e.release()
	for i, misses := 0, 0; misses < 100; {
		if i = nextElement(c.data, i); i < 0 {
			return
		}
		text, end, err := e.Scan(c.data, i)
		if err != nil {
			var syntax *cjson.Error
			errors.As(err, &syntax)
			i, misses = max(end, syntax.Offset, i+1), misses+1
			continue
		}
		c.examined = append(c.examined, examined{start: i, end: end})
		r := &c.examined[len(c.examined)-1]
		if e.examine(&r.facts, text, c.data[i:end], o); !r.intact {
			c.examined = c.examined[:len(c.examined)-1]
		} else if !r.canonical {
			c.adopt(&r.facts, o)
		}
		i = end
	}
}

// adopt copies what the parser will need of a record out of the examiner.
func (c *chunk) adopt(f *facts, o Options) {
	if !o.Text && !o.Describe {
		f.text, f.eventType = nil, nil
	}
	for _, b := range [...]*[]byte{&f.text, &f.runID, &f.eventType, &f.labels[0], &f.labels[1], &f.labels[2]} {
		c.texts = append(c.texts, *b...)
		*b = c.texts[len(c.texts)-len(*b):]
	}
}

// nextElement returns the first '{' from data[i] on that follows '[' or ',' and
// does not open a bundle, or -1.
func nextElement(data []byte, i int) int {
	for ; i < len(data); i++ {
		if data[i] != ',' && data[i] != '[' {
			continue
		}
		open := cjson.SkipSpace(data, i+1)
		if open == len(data) || data[open] != '{' {
			continue
		}
		key := data[cjson.SkipSpace(data, open+1):]
		if !bytes.HasPrefix(key, []byte(`"header"`)) && !bytes.HasPrefix(key, []byte(`"finalHash"`)) &&
			!bytes.HasPrefix(key, []byte(`"records"`)) {
			return open
		}
	}
	return -1
}

// A source cuts a reader into chunks.
type source struct {
	r       io.Reader
	o       Options
	size    int
	examine bool // whether to examine records ahead of the parser
	offset  int64
}

func (s *source) read() *chunk {
	c := chunks.Get().(*chunk)
	// io.ReadFull would blur a truncated gzip stream with a clean end.
	space, n := c.memory[headroom:headroom+s.size], 0
	for n < len(space) && c.err == nil {
		var read int
		read, c.err = s.r.Read(space[n:])
		n += read
	}
	c.data, c.base = space[:n], s.offset
	s.offset += int64(n)
	return c
}

// ahead yields the remaining chunks, examined on all cores.
func (s *source) ahead() iter.Seq[*chunk] {
	all := func(yield func(*chunk) bool) {
		for last := false; !last; {
			c := s.read()
			last = c.err != nil
			if !yield(c) {
				return
			}
		}
	}
	examine := func(c *chunk) *chunk {
		c.examine(s.o)
		return c
	}
	return parallel.Map(all, min(runtime.GOMAXPROCS(0), maxWorkers), examine, (*chunk).release)
}
