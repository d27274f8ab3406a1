package blobstore

import (
	"errors"
	"testing"
)

// WatchSyncs calls watch with each directory that a folder store syncs.
func WatchSyncs(t *testing.T, watch func(dir string) error) {
	sync := syncDir
	syncDir = func(dir string) error { return errors.Join(watch(dir), sync(dir)) }
	t.Cleanup(func() { syncDir = sync })
}
