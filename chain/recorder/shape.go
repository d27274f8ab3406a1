package recorder

import "slices"

// A Shape says what is kept of a value in bounded mode. A value that does not
// have its shape, and a field that has none, become a marker: "[N chars]" for a
// string and "[type: T]" for the rest. Null fits every shape. The zero Shape
// fits nothing.
type Shape struct {
	rule   rule
	words  []string
	fields map[string]*Shape
	item   *Shape
}

// Fields gives the shapes of an object's members, by their JSON names.
type Fields map[string]Shape

type rule uint8

const (
	ruleMarker rule = iota
	ruleKeep
	ruleName
	ruleNumber
	ruleBool
	ruleEnum
	ruleObject
	ruleList
	ruleKeys
	ruleType
	ruleMessages
)

// Shapes that keep a value.
var (
	Name   = Shape{rule: ruleName} // a string that is no content: an id, name, code, tag or hash
	Number = Shape{rule: ruleNumber}
	Bool   = Shape{rule: ruleBool}
	Keep   = Shape{rule: ruleKeep} // any value, as in verbatim mode
)

// Shapes that replace a value by a marker.
var (
	Chars    = Shape{rule: ruleMarker}   // text: "[N chars]"
	Keys     = Shape{rule: ruleKeys}     // an object: "[keys: a, b]"
	TypeOnly = Shape{rule: ruleType}     // anything: "[type: string]"
	Messages = Shape{rule: ruleMessages} // a list: "[N messages]"
)

// Enum keeps a string that is one of words.
func Enum(words ...string) Shape { return Shape{rule: ruleEnum, words: slices.Clone(words)} }

// List is a list whose items have one shape.
func List(item Shape) Shape { return Shape{rule: ruleList, item: &item} }

// Object is a struct or map with these fields. The names of other fields are
// kept, but not their values.
func Object(fields Fields) Shape {
	s := Shape{rule: ruleObject, fields: make(map[string]*Shape, len(fields))}
	for name, field := range fields {
		s.fields[name] = &field
	}
	return s
}

// The encoder's own copies, which no assignment to the variables above reaches.
var (
	keep       = Shape{rule: ruleKeep}
	marker     = Shape{rule: ruleMarker}
	undeclared = Shape{rule: ruleObject}
)

// keeps reports whether v is written out, rather than a marker for it.
func (s *Shape) keeps(v *value) bool {
	switch s.rule {
	case ruleKeep:
		return true
	case ruleName:
		return v.kind == kindString && !v.content
	case ruleNumber:
		return v.kind == kindNumber
	case ruleBool:
		return v.kind == kindBool
	case ruleEnum:
		return v.kind == kindString && slices.Contains(s.words, v.text)
	case ruleObject:
		return v.kind == kindObject
	case ruleList:
		return v.kind == kindList
	default:
		return false
	}
}

// inner returns the shape of an item, or of the member called name.
func (s *Shape) inner(name string) *Shape {
	switch s.rule {
	case ruleKeep:
		return s
	case ruleList:
		return s.item
	}
	if field := s.fields[name]; field != nil {
		return field
	}
	return &marker
}
