package eventlog

import "time"

// parseTime reads a canonical string that holds an RFC 3339 time, as Unix
// milliseconds rounded down. It also takes a space for the T and an offset
// without its colon. What time.Parse accepts has changed between Go releases,
// and this must not.
func parseTime(value []byte) (ms int64, ok bool) {
	if value[0] != '"' {
		return 0, false
	}
	s := value[1 : len(value)-1]
	if len(s) < 20 || s[4] != '-' || s[7] != '-' || s[10] != 'T' && s[10] != 't' && s[10] != ' ' || s[13] != ':' || s[16] != ':' {
		return 0, false
	}
	ok = true
	number := func(digits []byte, least, most int) (n int) {
		for _, c := range digits {
			ok = ok && isDigit(c)
			n = n*10 + int(c-'0')
		}
		ok = ok && least <= n && n <= most
		return n
	}
	day := number(s[8:10], 1, 31)
	date := time.Date(number(s[:4], 0, 9999), time.Month(number(s[5:7], 1, 12)), day, 0, 0, 0, 0, time.UTC)
	seconds := number(s[11:13], 0, 23)*3600 + number(s[14:16], 0, 59)*60 + number(s[17:19], 0, 60)

	zone := s[19:]
	if len(zone) > 1 && zone[0] == '.' && isDigit(zone[1]) {
		zone = zone[1:]
		for unit := int64(100); len(zone) > 0 && isDigit(zone[0]); unit /= 10 {
			ms += unit * int64(zone[0]-'0')
			zone = zone[1:]
		}
	}
	switch n := len(zone); {
	case n == 1 && (zone[0] == 'Z' || zone[0] == 'z'):
	case (n == 5 || n == 6 && zone[3] == ':') && (zone[0] == '+' || zone[0] == '-'):
		offset := number(zone[1:3], 0, 23)*3600 + number(zone[n-2:], 0, 59)*60
		if zone[0] == '+' {
			offset = -offset
		}
		seconds += offset
	default:
		return 0, false
	}
	return date.UnixMilli() + int64(seconds)*1000 + ms, ok && date.Day() == day
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }
