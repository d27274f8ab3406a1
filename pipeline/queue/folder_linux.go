package queue

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

// writersOf asks for a read lease, which the kernel refuses while anyone has the
// file open for writing. Only the file's owner, or a process with CAP_LEASE,
// may ask.
func writersOf(f *os.File) writers {
	_, err := unix.FcntlInt(f.Fd(), unix.F_SETLEASE, unix.F_RDLCK)
	switch {
	case err == nil:
		_, _ = unix.FcntlInt(f.Fd(), unix.F_SETLEASE, unix.F_UNLCK) // closing ends it too
		return noWriters
	case errors.Is(err, unix.EAGAIN) && !onFileSystem(f, unix.NFS_SUPER_MAGIC, unix.SMB2_SUPER_MAGIC, unix.CIFS_SUPER_MAGIC):
		return someWriters // a network file system also says so when it lacks a delegation
	}
	return unknownWriters
}

// renamedLast reports whether the last thing done to a file was not a write.
func renamedLast(info fs.FileInfo) bool {
	stat := info.Sys().(*syscall.Stat_t)
	return stat.Ctim != stat.Mtim
}

func inMemory(dir string) bool {
	f, err := os.Open(dir)
	if err != nil {
		return false
	}
	defer f.Close()
	return onFileSystem(f, unix.TMPFS_MAGIC, unix.RAMFS_MAGIC)
}

func onFileSystem(f *os.File, kinds ...uint32) bool {
	var stat unix.Statfs_t
	return unix.Fstatfs(int(f.Fd()), &stat) == nil && slices.Contains(kinds, uint32(stat.Type))
}
