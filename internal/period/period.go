// Package period reads lengths of time as people write them, such as 7y or 90d.
package period

import (
	"fmt"
	"regexp"
	"strconv"
	"time"
)

// Period is a length of time whose years follow the calendar. The zero value is no period.
type Period struct {
	text  string
	years int
	rest  time.Duration
}

var syntax = regexp.MustCompile(`^(?:(\d{1,3})y)?(?:(\d{1,5})d)?([0-9].*)?$`)

// Parse reads years, then days, then what [time.ParseDuration] reads: 7y, 1y30d, 36h.
func Parse(text string) (Period, error) {
	m := syntax.FindStringSubmatch(text)
	var rest time.Duration
	var err error
	if m != nil && m[3] != "" {
		rest, err = time.ParseDuration(m[3])
	}
	if m == nil || err != nil {
		return Period{}, fmt.Errorf("%q is not a length of time such as 7y, 90d, 12h or 30m (minutes)", text)
	}
	years, _ := strconv.Atoi(m[1]) // digits or nothing
	days, _ := strconv.Atoi(m[2])
	if years+days/365+int(rest.Hours())/(365*24) > 200 {
		return Period{}, fmt.Errorf("%q is more than 200 years", text)
	}
	return Period{text, years, rest + time.Duration(days)*24*time.Hour}, nil
}

// After returns the time one period after t.
func (p Period) After(t time.Time) time.Time { return t.UTC().AddDate(p.years, 0, 0).Add(p.rest) }

// Duration counts a year as 365 days.
func (p Period) Duration() time.Duration { return time.Duration(p.years)*365*24*time.Hour + p.rest }

// String returns the text that was parsed.
func (p Period) String() string { return p.text }
