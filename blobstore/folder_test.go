package blobstore_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/holdfast-audit/holdfast/blobstore"
	"github.com/stretchr/testify/require"
)

const (
	racerDir  = "BLOBSTORE_TEST_RACER_DIR"
	racedKeys = 300
)

// race is a child process. Once its input ends, it tries to create every key
// and prints those that it won.
func race(dir string) int {
	s, err := blobstore.Open(context.Background(), dir)
	_, _ = io.ReadAll(os.Stdin)
	for i := 0; i < racedKeys && (err == nil || errors.Is(err, blobstore.ErrExists)); i++ {
		key := fmt.Sprintf("%d/%d/%d", i/100, i/10, i)
		if err = s.Create(context.Background(), key, body(fmt.Sprint(os.Getpid())), noLock); err == nil {
			fmt.Println(key)
		}
	}
	if err != nil && !errors.Is(err, blobstore.ErrExists) {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return 0
}

func TestFolderRaceOfProcesses(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "not", "yet")
	gate, start, err := os.Pipe()
	require.NoError(t, err)
	defer gate.Close()
	var racers []*exec.Cmd
	for range 4 {
		cmd := exec.CommandContext(t.Context(), os.Args[0])
		cmd.Env = append(os.Environ(), racerDir+"="+dir)
		cmd.Stdin, cmd.Stdout, cmd.Stderr = gate, new(bytes.Buffer), os.Stderr
		require.NoError(t, cmd.Start())
		racers = append(racers, cmd)
	}
	start.Close()

	s, wins := open(t, dir), 0
	for _, cmd := range racers {
		require.NoError(t, cmd.Wait())
		for key := range strings.FieldsSeq(fmt.Sprint(cmd.Stdout)) {
			content, _ := read(t, s, key)
			require.Equal(t, fmt.Sprint(cmd.Process.Pid), content, "the winner of %s", key)
			wins++
		}
	}
	require.Equal(t, racedKeys, wins)
	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	require.Len(t, entries, 3, "temporary files are left")
}

func TestFolderIsNotCreatedByReading(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "absent")
	s := open(t, dir)
	require.Empty(t, list(t, s, ""))
	require.ErrorIs(t, errors.Join(readErrors(t, s, "key")...), blobstore.ErrNotFound)
	require.NoError(t, s.Delete(t.Context(), "key"))
	require.NoDirExists(t, dir)
}

func TestFolderAfterACrash(t *testing.T) {
	dir := t.TempDir()
	stale, inUse := filepath.Join(dir, ".holdfast-tmp-A"), filepath.Join(dir, ".holdfast-tmp-B")
	require.NoError(t, errors.Join(os.WriteFile(stale, nil, 0o600), os.WriteFile(inUse, nil, 0o600),
		os.Chtimes(stale, time.Time{}, time.Now().Add(-48*time.Hour))))
	s := open(t, dir)
	require.Empty(t, list(t, s, ""))
	create(t, s, "key", "x")
	require.NoFileExists(t, stale)
	require.FileExists(t, inUse)
}

// requireJunk checks that whatever lies at key reads as an empty object.
func requireJunk(t *testing.T, s blobstore.Store, key string) {
	t.Helper()
	content, _ := read(t, s, key)
	require.Empty(t, content)
	require.Empty(t, readRange(t, s, key, 1, 5))
	require.Zero(t, stat(t, s, key).Size)
	require.ErrorIs(t, s.Create(t.Context(), key, body("x"), noLock), blobstore.ErrExists)
}

func TestFolderWithDirectoryAtKey(t *testing.T) {
	s := open(t, t.TempDir())
	create(t, s, "key/below", "x")
	requireJunk(t, s, "key")
	_, err := s.Stat(t.Context(), "key/below/file")
	require.ErrorIs(t, err, blobstore.ErrNotFound)
}

func TestAFolderThatVanishesIsAnOutage(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "store")
	s := open(t, dir)
	create(t, s, "a/1", "x")
	requireOutage := func() {
		t.Helper()
		for _, err := range append(readErrors(t, s, "a/1"), s.Create(t.Context(), "a/2", body("y"), noLock)) {
			require.ErrorContains(t, err, "unmounted")
			require.NotErrorIs(t, err, blobstore.ErrNotFound)
		}
	}
	require.NoError(t, os.Rename(dir, dir+"-away"))
	requireOutage()
	require.NoError(t, os.Mkdir(dir, 0o700)) // as a mount point is left
	requireOutage()

	// Mounted again, it need not have the same identity.
	require.NoError(t, os.CopyFS(dir, os.DirFS(dir+"-away")))
	create(t, s, "a/2", "y")
	require.Equal(t, []string{"a/1", "a/2"}, list(t, s, "a/"))
}
