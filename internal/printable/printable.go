// Package printable keeps users' text from acting as anything but text.
package printable

import (
	"strconv"
	"strings"
	"unicode/utf8"
)

// Line escapes control characters, direction overrides and invalid UTF-8, so
// that a terminal shows s on one line as it is.
func Line(s string) string {
	var b strings.Builder
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		if strconv.IsGraphic(r) && (r != utf8.RuneError || size > 1) {
			b.WriteString(s[:size])
		} else {
			b.WriteString(strings.Trim(strconv.Quote(s[:size]), `"`))
		}
		s = s[size:]
	}
	return b.String()
}

// Cell is Line for a spreadsheet, which would run text that starts like a formula.
func Cell(s string) string {
	s = Line(s)
	if first, _ := utf8.DecodeRuneInString(strings.TrimSpace(s)); strings.ContainsRune("=+-@＝＋－＠", first) {
		return "'" + s
	}
	return s
}
