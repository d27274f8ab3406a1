package recorder

import (
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// A member is a field of a struct or an entry of a map.
type member struct {
	name             string
	value            reflect.Value
	quoted, redacted bool
}

// appendMembers appends the members of a struct or map, sorted by name.
func appendMembers(members []member, object reflect.Value) []member {
	if object.Kind() == reflect.Struct {
		fields := typeOf(object.Type()).fields
		for i := range fields {
			if v, ok := fields[i].of(object); ok {
				members = append(members, member{name: fields[i].name, value: v, quoted: fields[i].quoted})
			}
		}
		return members
	}
	start := len(members)
	if m, ok := reflect.TypeAssert[map[string]any](object); ok {
		for name, v := range m { // unlike MapRange, this allocates nothing
			members = append(members, member{name: name, value: reflect.ValueOf(v)})
		}
	} else {
		for it := object.MapRange(); it.Next(); {
			members = append(members, member{name: keyName(it.Key()), value: it.Value()})
		}
	}
	sortMembers(members[start:])
	return members
}

func sortMembers(members []member) {
	slices.SortFunc(members, func(a, b member) int { return strings.Compare(a.name, b.name) })
}

// plainNames reports whether sorted members can be written as they are: their
// names are distinct, short and ASCII, so that byte order is canonical order.
func plainNames(members []member) bool {
	for i := range members {
		name := members[i].name
		if len(name) > maxUnits || i > 0 && name == members[i-1].name {
			return false
		}
		for j := range len(name) {
			if name[j] >= 0x80 {
				return false
			}
		}
	}
	return true
}

// distinctNames hands out member names that are valid, short and all different.
// The number is the last suffix tried for a name.
type distinctNames map[string]int

func (taken distinctNames) next(name string) string {
	base := identifier(name)
	for name = base; taken[name] > 0; {
		taken[base]++
		name = identifier(base + "#" + strconv.Itoa(taken[base]))
	}
	taken[name] = 1
	return name
}
