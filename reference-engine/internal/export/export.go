// Package export writes the folder of a model that inferdiff makes, and overwrites nothing.
package export

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/inferdiff/inferdiff/internal/system/output"
)

// ErrOccupied means that Write found something else where one of its files belongs.
var ErrOccupied = errors.New("is in the way")

// Write takes files by slash-separated path. It leaves alone a file that is already right, and writes nothing if one
// differs. Each file appears whole or not at all.
func Write(dir string, files map[string][]byte) error {
	missing := map[string][]byte{}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		target := filepath.Join(dir, filepath.FromSlash(name))
		switch err := compare(target, files[name]); {
		case errors.Is(err, fs.ErrNotExist):
			missing[target] = files[name]
		case err != nil:
			return err
		}
	}
	for target, content := range missing {
		if err := writeWhole(target, content); err != nil {
			return fmt.Errorf("cannot write %q: %w", target, err)
		}
	}
	return nil
}

// compare succeeds if target holds content, and gives fs.ErrNotExist if nothing is there.
func compare(target string, content []byte) error {
	_, err := os.Lstat(target)
	if errors.Is(err, syscall.ENOTDIR) {
		return fmt.Errorf("a file %w of the folder %q", ErrOccupied, filepath.Dir(target))
	}
	if err != nil {
		return err
	}
	if info, err := os.Stat(target); err == nil && info.Mode().IsRegular() && info.Size() == int64(len(content)) {
		if found, err := os.ReadFile(target); err != nil || bytes.Equal(found, content) {
			return err
		}
	}
	return fmt.Errorf("%q %w: it differs from the file to be written, so remove it or name another folder", target, ErrOccupied)
}

// writeWhole gives the file its name only once it is complete.
func writeWhole(target string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(target), 0o755); err != nil {
		return err
	}
	if err := output.Replace(target, content); err != nil {
		return err
	}
	// A server may run as another user, as Ollama's does.
	return os.Chmod(target, 0o644)
}
