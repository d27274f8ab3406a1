package eventlog

import (
	"bytes"

	"github.com/holdfast-audit/holdfast/internal/cjson"
)

// These limits decide what is an event and what is raw text, so they are part
// of the chaining rules and do not follow those of other packages.
const (
	maxEvent = 16<<20 - 128<<10 // leaves room for the rest of a 16 MiB record
	maxDepth = 250              // leaves room for a list of bundles around it
	maxName  = 1024
)

// An entry is an event, or text that stands where one should.
type entry struct {
	line int
	torn bool
	text []byte // canonical, or as it came if torn

	session, chat []byte // canonical strings, or nil
	kind          []byte // without quotes, or nil
	time          int64
	timed         bool

	// marked says that it is an event by its own members, wherever it stands.
	marked bool
}

// parser reads events. An entry is valid until the next call.
type parser struct {
	digest          *digester
	plain, digested []byte
}

func newParser(digestFields []string) *parser { return &parser{digest: newDigester(digestFields)} }

// event reads text, which starts with a brace. If that is not one object that a
// record can hold, the entry is torn.
func (p *parser) event(text []byte, line int) (entry, error) {
	torn := entry{line: line, torn: true, text: text}
	var err error
	if p.plain, err = cjson.AppendExact(p.plain[:0], text); err != nil || tooDeep(p.plain) {
		return torn, nil //nolint:nilerr // broken JSON is kept, not refused
	}
	e, chained := inspect(p.plain)
	if chained || !e.marked && mentionsBundle(p.plain) {
		return torn, at(line, ErrDamagedBundle)
	}
	if p.digest != nil {
		if !e.marked {
			return torn, nil // it may be the value of a named member, torn from its key
		}
		if p.digest.mentioned(p.plain) {
			p.digested = p.digest.apply(p.digested[:0], p.plain)
			e, _ = inspect(p.digested)
			e.marked = true
		}
	}
	if len(e.text) > maxEvent {
		return torn, nil
	}
	e.line = line
	return e, nil
}

func tooDeep(text []byte) bool {
	if len(text) <= 2*maxDepth {
		return false
	}
	if bytes.Count(text, []byte("{"))+bytes.Count(text, []byte("[")) <= maxDepth {
		return false
	}
	var n nesting
	n.feed(text)
	return n.deepest > maxDepth
}

// inspect reads the members of a canonical object that its record depends on,
// and tells whether they are those of a bundle or a record.
func inspect(object []byte) (e entry, chained bool) {
	e.text = object
	var marks, ofRecord int
	var finalHash, body bool
	for key, value := range cjson.Members(object) {
		switch string(key) {
		case "session_id":
			e.session = id(value)
			marks++
		case "chat_id":
			e.chat = id(value)
			marks++
		case "kind":
			e.kind = kind(value)
			marks++
		case "time", "timestamp": // in this order, as the keys are sorted
			if !e.timed {
				e.time, e.timed = parseTime(value)
			}
			marks++
		case "eventType", "hash", "prevHash", "seq":
			ofRecord++
		case "finalHash":
			finalHash = true
		case "header", "records":
			body, chained = true, chained || mentionsBundle(value)
		}
	}
	e.marked = e.timed || marks > 1 || string(e.kind) == "model_call" || string(e.kind) == "tool_call"
	return e, chained || ofRecord > 2 || finalHash && body
}

// id returns a string or a number as a canonical string.
func id(value []byte) []byte {
	switch c := value[0]; {
	case c == '"' && len(value) > 2 && len(value) <= maxName:
		return value
	case c == '-' || isDigit(c):
		return cjson.AppendString(nil, string(value))
	}
	return nil
}

func kind(value []byte) []byte {
	if value[0] != '"' || len(value) == 2 || len(value) > maxName || bytes.IndexByte(value, '\\') >= 0 {
		return nil
	}
	return value[1 : len(value)-1]
}
