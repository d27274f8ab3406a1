package printable

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestLine(t *testing.T) {
	require.Equal(t, `é "q" \ 😀 � \x1b[2J \n \u202e \u009b \xff`, Line("é \"q\" \\ 😀 \ufffd \x1b[2J \n \u202e \u009b \xff"))
}
