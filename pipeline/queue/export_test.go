package queue

import (
	"os"
	"testing"
)

// HideWriters acts as a system that cannot tell who has a file open.
func HideWriters(t *testing.T) {
	askWriters = func(*os.File) writers { return unknownWriters }
	t.Cleanup(func() { askWriters = writersOf })
}
