package recorder

import (
	"reflect"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

const redacted = "[REDACTED]"

// Redaction selects values that are replaced by "[REDACTED]".
type Redaction struct {
	// Keys selects members by name, at any depth of payload and meta, and the
	// summaries that a decision's evidence holds of values read under that name.
	// Case, "_" and "-" are ignored: "apiKey" also selects "API_KEY".
	Keys []string
	// Events selects the whole payload of these event types.
	Events []string
}

// A nil redactor selects nothing.
type redactor struct{ keys, events map[string]bool }

func newRedactor(policy Redaction) *redactor {
	if len(policy.Keys)+len(policy.Events) == 0 {
		return nil
	}
	r := &redactor{keys: map[string]bool{}, events: map[string]bool{}}
	for _, key := range policy.Keys {
		r.keys[string(appendFolded(nil, key))] = true
	}
	for _, eventType := range policy.Events {
		r.events[eventType] = true
	}
	return r
}

func appendFolded(dst []byte, key string) []byte {
	for _, c := range key {
		if c != '_' && c != '-' {
			dst = utf8.AppendRune(dst, unicode.ToLower(c))
		}
	}
	return dst
}

func (r *redactor) event(eventType string) bool { return r != nil && r.events[eventType] }

func (r *redactor) key(name string) bool {
	if r == nil {
		return false
	}
	var buf [64]byte
	return r.keys[string(appendFolded(buf[:0], name))]
}

// mark flags the members of one object that the policy selects.
func (r *redactor) mark(members []member) {
	if r == nil {
		return
	}
	// Evidence names what it read in a value: {key: "applicant.ssn", valueSummary: …}.
	aboutSelected := slices.ContainsFunc(members, func(m member) bool {
		if !strings.EqualFold(m.name, "key") {
			return false
		}
		path := read(m.value).text
		return r.key(path) || slices.ContainsFunc(strings.Split(path, "."), r.key)
	})
	for i := range members {
		m := &members[i]
		m.redacted = r.key(m.name)
		if aboutSelected {
			switch string(appendFolded(nil, m.name)) {
			case "valuesummary", "actualsummary":
				m.redacted = true
			case "redacted":
				m.value = reflect.ValueOf(true)
			}
		}
	}
}
