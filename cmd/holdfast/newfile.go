package main

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v3"
)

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

// settingsText returns a settings file with the flags that were set, except some.
func (c *cli) settingsText(flags *pflag.FlagSet, except ...string) ([]byte, error) {
	settings := map[string]any{}
	flags.VisitAll(func(f *pflag.Flag) {
		if !f.Changed || slices.Contains(except, f.Name) {
			return
		}
		if list, ok := f.Value.(pflag.SliceValue); ok {
			settings[f.Name] = list.GetSlice()
		} else if _, path := f.Annotations[isPath]; path {
			settings[f.Name] = c.fromConfig(f.Value.String())
		} else {
			settings[f.Name] = f.Value.String()
		}
	})
	text, err := yaml.Marshal(settings)
	return append([]byte("# Each setting has the name of a flag. Relative paths start at this file.\n"), text...), err
}

// fromConfig is the inverse of besideConfig.
func (c *cli) fromConfig(location string) string {
	if !isLocalPath(location) {
		return location
	}
	dir, dirErr := filepath.Abs(filepath.Dir(c.configFile))
	path, pathErr := filepath.Abs(location)
	if dirErr != nil || pathErr != nil {
		return location
	}
	if below, err := filepath.Rel(dir, path); err == nil && filepath.IsLocal(below) {
		return below
	}
	return path
}
