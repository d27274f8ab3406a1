package eventlog

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"slices"

	"github.com/holdfast-audit/holdfast/internal/cjson"
)

// digester replaces the values of named members by their digests.
type digester struct {
	keys [][]byte // canonical strings, sorted
	list []byte   // the same as a canonical array
}

func newDigester(names []string) *digester {
	if len(names) == 0 {
		return nil
	}
	d := new(digester)
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		d.keys = append(d.keys, cjson.AppendString(nil, name))
	}
	d.list = slices.Concat([]byte("["), bytes.Join(d.keys, []byte(",")), []byte("]"))
	return d
}

// mentioned is false if canonical text cannot hold a named member.
func (d *digester) mentioned(text []byte) bool { return containsAny(text, d.keys) }

// apply appends canonical text with the named members replaced. It goes from
// string to string, so that its time does not depend on the nesting.
func (d *digester) apply(dst, text []byte) []byte {
	for {
		start := bytes.IndexByte(text, '"')
		if start < 0 {
			return append(dst, text...)
		}
		end := start + valueLen(text[start:])
		str := text[start:end]
		dst, text = append(dst, text[:end]...), text[end:]
		if text[0] != ':' || !slices.ContainsFunc(d.keys, func(key []byte) bool { return bytes.Equal(key, str) }) {
			continue
		}
		value := text[1 : 1+valueLen(text[1:])]
		text = text[1+len(value):]
		if s, ok := cjson.String(value); ok {
			value = []byte(s)
		}
		dst = appendDigest(append(dst, ':'), value)
	}
}

// valueLen returns the length of the value that starts canonical text.
func valueLen(text []byte) int {
	if c := text[0]; c != '"' && c != '{' && c != '[' {
		return bytes.IndexAny(text, ",}")
	}
	return new(nesting).feed(text)
}

func appendDigest(dst, content []byte) []byte {
	sum := sha256.Sum256(content)
	return append(hex.AppendEncode(append(dst, `"sha256:`...), sum[:]), '"')
}
