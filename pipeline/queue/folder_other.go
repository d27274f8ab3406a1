//go:build unix && !linux && !darwin

package queue

import (
	"io/fs"
	"os"
)

func writersOf(*os.File) writers   { return unknownWriters }
func inMemory(string) bool         { return false }
func renamedLast(fs.FileInfo) bool { return false }
