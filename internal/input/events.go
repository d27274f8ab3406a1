package input

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"iter"
	"path/filepath"
	"slices"

	"github.com/holdfast-audit/holdfast/chain"
	"github.com/holdfast-audit/holdfast/chain/eventlog"
	"github.com/holdfast-audit/holdfast/internal/parallel"
)

// logExtensions mark files that are empty until their first event. Any other
// empty file may be a bundle that was lost, and is refused.
var logExtensions = []string{".jsonl", ".ndjson", ".log"}

// segmentsOf is the one step from a file's text to its segments.
func (s Source) segmentsOf(f File, text *bufio.Reader) iter.Seq2[*chain.Segment, error] {
	head, err := text.Peek(eventlog.SniffLen)
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		// The reader has forgotten the error, and the segments before it are good.
		return chain.Read(io.MultiReader(bytes.NewReader(head), &watched{err: err}), s.Options)
	case s.Events != nil && len(bytes.TrimSpace(head)) == 0 && err != nil && slices.Contains(logExtensions, filepath.Ext(f.Name)):
		return func(func(*chain.Segment, error) bool) {}
	case startsAsBundle(head) || !eventlog.Sniff(head):
		return chain.Read(text, s.Options)
	case s.Events == nil:
		return func(yield func(*chain.Segment, error) bool) {
			yield(nil, &chain.Error{Code: chain.NotBundle, Reason: "not a bundle; if it is an event log, it has no hashes until it is archived"})
		}
	}
	return s.chained(text, s.Events(f))
}

// startsAsBundle spares the usual input the cost of a closer look.
func startsAsBundle(head []byte) bool {
	rest := bytes.TrimLeft(head, "[{ \t\r\n")
	return bytes.HasPrefix(rest, []byte(`"header"`)) && bytes.Contains(head[:min(len(head), 256)], []byte(`"agentfootprint.audit/`)) ||
		bytes.HasPrefix(rest, []byte(`"finalHash"`))
}

// chained chains an event log, and checks each bundle like any other while the next is made.
func (s Source) chained(text io.Reader, o eventlog.Options) iter.Seq2[*chain.Segment, error] {
	type bundle struct {
		text    []byte
		segment *chain.Segment
		err     error
	}
	bundles := func(yield func(bundle) bool) {
		for text, err := range eventlog.Bundles(text, o) {
			if !yield(bundle{text: text, err: asRefusal(err)}) {
				return
			}
		}
	}
	check := func(b bundle) bundle {
		if b.err == nil {
			b.segment, b.err = chain.Parse(b.text, s.Options)
		}
		return bundle{segment: b.segment, err: b.err}
	}
	return func(yield func(*chain.Segment, error) bool) {
		for b := range parallel.Map(bundles, 2, check, func(b bundle) { b.segment.Close() }) {
			if !yield(b.segment, b.err) {
				return
			}
		}
	}
}

// asRefusal gives an event log's faults the type of a bundle's.
func asRefusal(err error) error {
	for fault, code := range map[error]chain.Code{
		eventlog.ErrNotEvents: chain.NotBundle, eventlog.ErrDamagedBundle: chain.Malformed, eventlog.ErrTooLong: chain.TooLarge,
	} {
		if errors.Is(err, fault) {
			return &chain.Error{Code: code, Reason: err.Error()}
		}
	}
	return err
}
