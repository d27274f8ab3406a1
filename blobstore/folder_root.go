package blobstore

import (
	"errors"
	"io"
	"io/fs"
	"os"
)

// errVanished is an outage. Taken for an empty store, it would make a verifier
// report objects as deleted, and let a writer commit where no reader will look.
var errVanished = errors.New("the folder was there and is gone; was it moved, or its file system unmounted?")

// openRoot opens the directory anew, since it may come into being at any moment.
// One that has never been seen to exist is ErrNotFound.
func (f *folder) openRoot() (*os.Root, error) {
	known := f.known.Load()
	root, err := os.OpenRoot(f.dir)
	switch {
	case errors.Is(err, fs.ErrNotExist) && known == nil:
		return nil, ErrNotFound
	case errors.Is(err, fs.ErrNotExist):
		return nil, errVanished
	case err != nil:
		return nil, err
	}
	info, err := root.Stat(".")
	switch {
	case err != nil:
	case known != nil && os.SameFile(*known, info):
		return root, nil
	case known != nil && isEmpty(root): // a bare mount point
		err = errVanished
	default:
		f.known.Store(&info)
		return root, nil
	}
	return nil, errors.Join(err, root.Close())
}

func isEmpty(root *os.Root) bool {
	dir, err := root.Open(".")
	if err != nil {
		return false // and the caller's own work meets the fault
	}
	defer dir.Close()
	_, err = dir.Readdirnames(1)
	return errors.Is(err, io.EOF)
}
