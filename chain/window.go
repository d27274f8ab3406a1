package chain

import (
	"bytes"
	"io"
	"iter"
)

// A window is the part of an input that is in memory.
type window struct {
	buf  []byte
	pos  int   // the next byte to read
	mark int   // bytes from here on stay in memory; at most pos
	base int64 // the offset of buf[0] in the input
	err  error // why there is no more: io.EOF, or the reader's error

	chunk   *chunk // holds the end of buf
	joined  []byte // holds buf when a value is too long for a chunk's headroom
	source  source
	next    func() (*chunk, bool) // reads ahead, once there is a second chunk
	stop    func()
	lines   int // newlines before buf[counted]
	counted int
}

// hold makes all of data the input.
func (w *window) hold(data []byte) { w.buf, w.err = data, io.EOF }

func (w *window) offset() int64 { return w.base + int64(w.pos) }

// line returns the line number of buf[i].
func (w *window) line(i int) int {
	if i < w.counted {
		w.lines -= bytes.Count(w.buf[i:w.counted], newline)
	} else {
		w.lines += bytes.Count(w.buf[w.counted:i], newline)
	}
	w.counted = i
	return w.lines + 1
}

var newline = []byte{'\n'}

// want brings the next n bytes into the window, as far as there are any.
func (w *window) want(n int) {
	for len(w.buf)-w.pos < n && w.err == nil {
		w.fill()
	}
}

// fill drops what lies before the mark, and adds a chunk.
func (w *window) fill() {
	c := w.nextChunk()
	w.line(w.mark)
	kept := w.buf[w.mark:]
	switch {
	case len(kept) <= headroom:
		w.buf = c.prepend(kept)
	case len(w.joined) > 0 && &kept[0] == &w.joined[0]:
		w.joined = append(w.joined, c.data...)
		w.buf = w.joined
	default:
		w.joined = append(append(w.joined[:0], kept...), c.data...)
		w.buf = w.joined
	}
	w.base += int64(w.mark)
	w.pos, w.mark, w.counted = w.pos-w.mark, 0, 0
	w.chunk.release()
	w.chunk, w.err = c, c.err
}

// nextChunk starts no goroutine for an input that fits in one chunk.
func (w *window) nextChunk() *chunk {
	if w.chunk == nil || !w.source.examine {
		return w.source.read()
	}
	if w.next == nil {
		w.next, w.stop = iter.Pull(w.source.ahead())
	}
	c, _ := w.next() // the last chunk has an error, so none is asked for after it
	return c
}

func (w *window) close() {
	if w.stop != nil {
		w.stop()
	}
	w.chunk.release()
}
