package recorder

import (
	"cmp"
	"encoding"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"sync"
)

// typeInfo is what the encoder needs to know of a Go type.
type typeInfo struct {
	marshals, pointerMarshals bool
	fields                    []field // of a struct, sorted by name
}

type field struct {
	name                                string
	index                               []int
	tagged, omitEmpty, omitZero, quoted bool
}

var types sync.Map // of reflect.Type to *typeInfo

func typeOf(t reflect.Type) *typeInfo {
	if info, ok := types.Load(t); ok {
		return info.(*typeInfo)
	}
	info := &typeInfo{marshals: marshals(t), pointerMarshals: marshals(reflect.PointerTo(t))}
	if t.Kind() == reflect.Struct {
		info.fields = visible(collect(t, nil, nil))
	}
	types.Store(t, info)
	return info
}

func marshals(t reflect.Type) bool {
	return t.Implements(reflect.TypeFor[json.Marshaler]()) ||
		t.Implements(reflect.TypeFor[encoding.TextMarshaler]()) ||
		t.Implements(reflect.TypeFor[error]())
}

// collect lists the fields of t and of the structs it embeds.
func collect(t reflect.Type, index []int, outer []reflect.Type) (fields []field) {
	if slices.Contains(outer, t) {
		return nil
	}
	for f := range t.Fields() {
		tag, inner := f.Tag.Get("json"), f.Type
		if inner.Kind() == reflect.Pointer {
			inner = inner.Elem()
		}
		embedded := f.Anonymous && inner.Kind() == reflect.Struct
		if tag == "-" || !f.IsExported() && !embedded {
			continue
		}
		options := strings.Split(tag, ",")
		name, options, at := options[0], options[1:], slices.Concat(index, f.Index)
		if embedded && name == "" {
			fields = append(fields, collect(inner, at, append(outer, t))...)
			continue
		}
		fields = append(fields, field{
			name: cmp.Or(name, f.Name), index: at, tagged: name != "",
			omitEmpty: slices.Contains(options, "omitempty"),
			omitZero:  slices.Contains(options, "omitzero"),
			quoted:    slices.Contains(options, "string"),
		})
	}
	return fields
}

// visible settles clashes as encoding/json does: the shallowest field wins, then
// a tagged one, and a tie hides them all.
func visible(all []field) (fields []field) {
	rank := func(f field) int {
		if f.tagged {
			return 2 * len(f.index)
		}
		return 2*len(f.index) + 1
	}
	for i, f := range all {
		beats := func(other field) bool { return other.name == f.name && rank(other) <= rank(f) }
		if !slices.ContainsFunc(all[:i], beats) && !slices.ContainsFunc(all[i+1:], beats) {
			fields = append(fields, f)
		}
	}
	slices.SortFunc(fields, func(a, b field) int { return strings.Compare(a.name, b.name) })
	return fields
}

// of returns the field's value in a struct, unless it is to be left out.
func (f *field) of(parent reflect.Value) (reflect.Value, bool) {
	v, err := parent.FieldByIndexErr(f.index)
	omit := err != nil || f.omitEmpty && isEmpty(v) || f.omitZero && isZero(v)
	return v, !omit
}

func isEmpty(v reflect.Value) bool {
	switch v.Kind() {
	case reflect.Array, reflect.Map, reflect.Slice, reflect.String:
		return v.Len() == 0
	default:
		return v.Kind() != reflect.Struct && v.IsZero()
	}
}

func isZero(v reflect.Value) (zero bool) {
	defer func() { _ = recover() }() // from a nil pointer's IsZero, say
	zero = v.IsZero()
	if v.CanAddr() && v.Kind() != reflect.Pointer {
		v = v.Addr()
	}
	if own, ok := reflect.TypeAssert[interface{ IsZero() bool }](v); ok {
		return own.IsZero()
	}
	return zero
}
