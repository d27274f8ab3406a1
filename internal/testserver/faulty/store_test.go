package faulty_test

import (
	"io"
	"strings"
	"testing"

	"github.com/holdfast-audit/holdfast/blobstore"
	"github.com/holdfast-audit/holdfast/internal/testserver/faulty"
	"github.com/stretchr/testify/require"
)

func TestStore(t *testing.T) {
	folder, err := blobstore.Open(t.Context(), t.TempDir())
	require.NoError(t, err)
	s := faulty.Wrap(folder)
	create := func(key string) error {
		return s.Create(t.Context(), key, io.NewSectionReader(strings.NewReader("x"), 0, 1), blobstore.Lock{})
	}
	s.FailWrite(1, faulty.Lost)
	s.FailWrite(2, faulty.ReportedLost)
	require.ErrorIs(t, create("lost"), faulty.ErrInjected)
	require.ErrorIs(t, create("done"), faulty.ErrInjected)
	require.NoError(t, create("lost"))
	require.ErrorIs(t, create("done"), blobstore.ErrExists)
	require.Equal(t, []string{"Create lost", "Create done", "Create lost", "Create done"}, s.Writes())

	s.SetDown(true)
	_, err = s.Stat(t.Context(), "done")
	require.ErrorIs(t, err, faulty.ErrInjected)
	require.Equal(t, 1, s.Reads())
}
