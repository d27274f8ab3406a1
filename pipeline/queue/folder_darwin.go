package queue

import (
	"io/fs"
	"os"
	"syscall"
)

func writersOf(*os.File) writers { return unknownWriters }
func inMemory(string) bool       { return false }

// renamedLast reports whether the last thing done to a file was not a write.
func renamedLast(info fs.FileInfo) bool {
	stat := info.Sys().(*syscall.Stat_t)
	return stat.Ctimespec != stat.Mtimespec
}
