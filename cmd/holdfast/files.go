package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"

	"github.com/holdfast-audit/holdfast/internal/input"
)

// openInput opens a file that the command line names, or stdin for "-".
func (c *cli) openInput(path string) (io.ReadCloser, error) {
	if path == input.Stdin {
		return io.NopCloser(c.stdin), nil
	}
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return nil, usagef("%s is a folder; name one file", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, usageError{err}
	}
	return file, nil
}

const maxTextFile = 16 << 20

// readText reads a small file that a person may have edited, in any encoding
// that inputs may have. Its errors are mistakes in the settings.
func readText(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, usageError{err}
	}
	defer file.Close()
	decoded, err := input.Decode(file)
	if err != nil {
		return nil, usagef("%s: %w", path, err)
	}
	defer decoded.Close()
	text, err := io.ReadAll(io.LimitReader(decoded, maxTextFile+1))
	if len(text) > maxTextFile {
		err = fmt.Errorf("larger than %d MiB", maxTextFile>>20)
	}
	if err != nil {
		return nil, usagef("%s: %w", path, err)
	}
	return text, nil
}

// newFile is a file to be created, and never to replace another.
type newFile struct {
	name    string
	content []byte
	mode    fs.FileMode
}

func (f newFile) create() error {
	if err := os.MkdirAll(filepath.Dir(f.name), 0o755); err != nil {
		return err
	}
	file, err := os.OpenFile(f.name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, f.mode)
	if err != nil {
		return err
	}
	_, err = file.Write(f.content)
	if err = errors.Join(err, file.Sync(), file.Close()); err != nil {
		os.Remove(f.name)
	}
	return err
}

// createAll creates all the files or none, and returns their names.
func createAll(files []newFile) (names []string, err error) {
	for _, f := range files {
		if err := f.create(); err != nil {
			removeAll(names)
			return nil, usageError{err}
		}
		names = append(names, f.name)
	}
	return names, nil
}

func removeAll(names []string) {
	for _, name := range names {
		os.Remove(name)
	}
}

// writeResult replaces only an earlier result of the same kind, known by a pattern, since the key
// and the trust file lie one slip away.
func writeResult(name string, content []byte, sameKind string) error {
	if info, err := os.Stat(name); err == nil && info.Mode().IsRegular() && info.Size() > 0 {
		old, err := os.Open(name)
		if err != nil {
			return err
		}
		defer old.Close()
		if !regexp.MustCompile(sameKind).MatchReader(bufio.NewReader(old)) {
			return usagef("%s holds something else, and is left as it is; name another file", name)
		}
	}
	return replaceFile(name, content, 0o644)
}

// replaceFile writes a file whole or not at all. One that exists keeps its mode.
func replaceFile(name string, content []byte, mode fs.FileMode) error {
	if target, err := filepath.EvalSymlinks(name); err == nil {
		name = target
	}
	if info, err := os.Stat(name); err == nil && !info.Mode().IsRegular() {
		return os.WriteFile(name, content, mode) // such as a pipe
	} else if err == nil {
		mode = info.Mode().Perm()
	}
	temp := newFile{fmt.Sprintf("%s.%d.tmp", name, os.Getpid()), content, mode}
	if err := temp.create(); err != nil {
		return err
	}
	defer os.Remove(temp.name)
	return os.Rename(temp.name, name)
}
