package period

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestParse(t *testing.T) {
	start := time.Date(2027, 1, 2, 0, 0, 0, 0, time.UTC)
	for text, want := range map[string]string{
		"7y": "2034-01-02T00:00:00Z", "30d": "2027-02-01T00:00:00Z", "1y1d90m": "2028-01-03T01:30:00Z", "0": "2027-01-02T00:00:00Z",
	} {
		p, err := Parse(text)
		require.NoError(t, err)
		require.Equal(t, want, p.After(start).Format(time.RFC3339))
	}
	for _, text := range []string{"7", "-1h", "6mo", "1.5y", "7 years", "999y", "1d1y"} {
		_, err := Parse(text)
		require.ErrorContains(t, err, text)
	}
}
