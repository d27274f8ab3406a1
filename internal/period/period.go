// Package period deals in times as people write them, such as 7y or 2027-03-31.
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

// Rough gives a length of time in its largest unit that fits twice, such as "hour".
func Rough(seconds int64) (n int64, unit string) {
	switch s := max(seconds, -seconds); {
	case s < 2*60:
		return seconds, "second"
	case s < 2*3600:
		return seconds / 60, "minute"
	case s < 2*86400:
		return seconds / 3600, "hour"
	}
	return seconds / 86400, "day"
}

// ParseTime reads an RFC 3339 time, or a date for its start in UTC.
func ParseTime(text string) (time.Time, bool) {
	for _, layout := range []string{time.RFC3339, time.DateOnly} {
		if t, err := time.Parse(layout, text); err == nil {
			return t, true
		}
	}
	return time.Time{}, false
}
