package format

import (
	"bytes"
	"encoding/hex"
	"strconv"

	"github.com/holdfast-audit/holdfast/chain"
)

// text writes or reads one manifest line. A line is canonical JSON of a fixed
// shape, which its layout function states once for both directions. A general
// JSON decoder would take a sixth of all the time of a verification here.
type text struct {
	buf     []byte
	reading bool
	bad     bool
}

func write(dst []byte, layout func(*text)) []byte {
	t := text{buf: dst}
	layout(&t)
	return t.buf
}

func read(line []byte, layout func(*text)) bool {
	t := text{buf: line, reading: true}
	layout(&t)
	return !t.bad && len(t.buf) == 0
}

func (t *text) literal(s string) {
	if !t.reading {
		t.buf = append(t.buf, s...)
	} else if !t.skip(s) {
		t.bad = true
	}
}

func (t *text) skip(s string) bool {
	if len(t.buf) < len(s) || string(t.buf[:len(s)]) != s {
		return false
	}
	t.buf = t.buf[len(s):]
	return true
}

func (t *text) hash(before string, h *chain.Hash) {
	t.literal(before)
	t.literal(`"`)
	switch n := hex.EncodedLen(len(h)); {
	case !t.reading:
		t.buf = hex.AppendEncode(t.buf, h[:])
	case len(t.buf) < n || h.UnmarshalText(t.buf[:n]) != nil:
		t.bad = true
	default:
		t.buf = t.buf[n:]
	}
	t.literal(`"`)
}

func (t *text) number(before string, n *int64) {
	t.literal(before)
	if !t.reading {
		t.buf = strconv.AppendInt(t.buf, *n, 10)
		return
	}
	end := 0
	for end < len(t.buf) && (t.buf[end]-'0' <= 9 || t.buf[end] == '-') {
		end++
	}
	*n, _ = strconv.ParseInt(string(t.buf[:end]), 10, 64) // the comparison catches errors
	var again [20]byte
	t.bad = t.bad || !bytes.Equal(t.buf[:end], strconv.AppendInt(again[:0], *n, 10)) || *n > 1<<53 || *n < -1<<53
	t.buf = t.buf[end:]
}

func (t *text) boolean(before string, b *bool) {
	t.literal(before)
	if t.reading {
		*b = bytes.HasPrefix(t.buf, []byte("true"))
	}
	t.literal(strconv.FormatBool(*b))
}

func (t *text) numbers(before string, list *[]int64) {
	t.literal(before)
	t.literal("[")
	separator := ""
	for i := 0; i < len(*list) || t.reading && !t.bad && !bytes.HasPrefix(t.buf, []byte("]")); i++ {
		if t.reading {
			*list = append((*list)[:i], 0)
		}
		t.number(separator, &(*list)[i])
		separator = ","
	}
	t.literal("]")
}
