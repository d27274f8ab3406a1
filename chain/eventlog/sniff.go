package eventlog

import (
	"bufio"
	"bytes"
	"regexp"
	"slices"
)

// SniffLen is how many bytes [Sniff] wants.
const SniffLen = 64 << 10

// Sniff tells an event log (true) from bundles or anything else (false), given
// the first [SniffLen] bytes of an input, or all of a shorter one. [Bundles] may
// still refuse the input for what comes later.
func Sniff(head []byte) bool {
	cut := len(head) >= SniffLen
	head = head[:min(len(head), SniffLen)]
	p := newParser(nil)
	if opensArray(head) {
		// The first element decides.
		head = trimStart(trimStart(head)[1:])
		if n := new(nesting).feed(head); n > 0 {
			head = head[:n]
		}
		if len(head) == 0 || head[0] != '{' {
			return false
		}
		e, err := p.event(head, 1)
		return err == nil && (e.marked || e.torn && !mentionsBundle(head) && (cut || startsLikeEvent(head)))
	}
	s := lineScanner{in: bufio.NewReader(bytes.NewReader(head)), parser: p}
	entries, found, err := s.opening()
	if err != nil || found {
		return found
	}
	if cut {
		return !mentionsBundle(head) && s.tail != nil && bytes.HasPrefix(trimStart(s.tail.text), []byte("{"))
	}
	return s.mayBecomeLog(entries)
}

func opensArray(head []byte) bool {
	rest, ok := bytes.CutPrefix(trimStart(head), []byte("["))
	rest = bytes.TrimLeft(rest, space)
	return ok && (len(rest) == 0 || rest[0] == '{' || rest[0] == ']')
}

var (
	bundleWords = bytes.Fields([]byte(`"prevHash" "finalHash" "chainHead" "audit.genesis" "agentfootprint.audit/`))
	bundleStart = regexp.MustCompile(`^[\[\s]*\{\s*"(header"|records"|finalHash|seq":\s*\d+,\s*"timestamp":\s*\d|eventType":\s*"[^"]*",\s*"hash")`)
	eventKeys   = bytes.Fields([]byte(`"time" "session_id" "chat_id" "timestamp" "kind"`))
)

// mentionsBundle reports whether text, JSON or not, holds a piece of a bundle.
// The words cannot match inside a JSON string, where quotes are escaped.
func mentionsBundle(text []byte) bool {
	return containsAny(text, bundleWords) || bundleStart.Match(trimStart(text))
}

// startsLikeEvent reports whether text could be what was written of an event.
func startsLikeEvent(text []byte) bool {
	rest, ok := bytes.CutPrefix(trimStart(text), []byte("{"))
	if !ok || mentionsBundle(text) {
		return false
	}
	rest = bytes.Trim(rest, space)
	return containsAny(rest, eventKeys) || slices.ContainsFunc(eventKeys, func(key []byte) bool { return bytes.HasPrefix(key, rest) })
}
