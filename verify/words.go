package verify

import (
	"fmt"
	"time"
)

func plural(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprintf("%d %s", n, many)
}

func date(t time.Time) string { return t.UTC().Format(time.RFC3339) }
