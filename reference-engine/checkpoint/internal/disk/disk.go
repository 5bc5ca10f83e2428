// Package disk opens a checkpoint's files, with errors that say what is wrong with them.
package disk

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	maxSmallFileBytes = 256 << 20
	// SniffBytes is as much of a file as it takes to tell its kind.
	SniffBytes = 512
)

// ErrBrokenLink matches a link that leads nowhere.
var ErrBrokenLink = errors.New("a broken link")

// File is an open file, on disk or in memory.
type File interface {
	io.ReadCloser
	io.ReaderAt
}

// InMemory returns a File with the given content.
func InMemory(content []byte) File { return inMemory{bytes.NewReader(content)} }

type inMemory struct{ *bytes.Reader }

func (inMemory) Close() error { return nil }

// InFile puts the quoted path before an error, once.
func InFile(path string, err error) error {
	return fmt.Errorf("%q: %w", path, WithoutPath(err))
}

// WithoutPath drops the path from an error of the file system.
func WithoutPath(err error) error {
	if pathError, ok := errors.AsType[*fs.PathError](err); ok {
		return pathError.Err
	}
	return err
}

// Stat is os.Stat, except that it tells a broken link from a missing file, so
// that a damaged optional file is not taken to be absent.
func Stat(path string) (fs.FileInfo, error) {
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		if target, linkErr := os.Readlink(path); linkErr == nil {
			return nil, fmt.Errorf("%w to %q", ErrBrokenLink, target)
		}
	}
	return info, err
}

// OpenRegular refuses pipes and devices, which could block forever.
func OpenRegular(path string) (*os.File, int64, error) {
	info, err := Stat(path)
	if err != nil {
		return nil, 0, err
	}
	if !info.Mode().IsRegular() {
		return nil, 0, errors.New("not a regular file")
	}
	handle, err := os.Open(path)
	return handle, info.Size(), err
}

// ReadStart returns up to SniffBytes of a file.
func ReadStart(file io.ReaderAt) ([]byte, error) {
	return io.ReadAll(io.NewSectionReader(file, 0, SniffBytes))
}

// ReadSmallFile reads a configuration, tokenizer or index file.
func ReadSmallFile(path string) ([]byte, error) {
	handle, size, err := OpenRegular(path)
	if err != nil {
		return nil, InFile(path, err)
	}
	defer func() { _ = handle.Close() }()
	if size > maxSmallFileBytes {
		return nil, InFile(path, fmt.Errorf("file size %d is over the limit of %d bytes", size, maxSmallFileBytes))
	}
	data := make([]byte, size)
	if _, err := io.ReadFull(handle, data); err != nil {
		return nil, InFile(path, err)
	}
	if err := FailedDownload(data[:min(size, SniffBytes)]); err != nil {
		return nil, InFile(path, err)
	}
	return data, nil
}

// ReadText is ReadSmallFile for text, to which an editor or PowerShell may have given a byte order mark, or UTF-16.
func ReadText(path string) ([]byte, error) {
	data, err := ReadSmallFile(path)
	if err != nil {
		return nil, err
	}
	return AsText(data), nil
}

// AsText returns UTF-8 with no byte order mark.
func AsText(data []byte) []byte {
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), data) // Faulty UTF-16 is replaced, not refused.
	return text
}

// FailedDownload recognises what gets saved in place of the real file.
func FailedDownload(start []byte) error {
	text := bytes.ToLower(bytes.TrimLeft(start, "\ufeff \t\r\n"))
	switch {
	case bytes.HasPrefix(text, []byte("version https://git-lfs.")):
		return errors.New("a Git LFS pointer, not the file that it stands for; run `git lfs pull` in its folder")
	case bytes.HasPrefix(text, []byte("<!doctype html")), bytes.HasPrefix(text, []byte("<html")):
		return errors.New("an HTML page, probably saved by a failed download; download the file again")
	}
	return nil
}

// Exists counts a broken link as being there.
func Exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

// VisibleNames leaves out hidden files, such as the ._model.gguf that macOS
// puts beside model.gguf on some disks.
func VisibleNames(folder string) ([]string, error) {
	entries, err := os.ReadDir(folder)
	var names []string
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), ".") {
			names = append(names, entry.Name())
		}
	}
	return names, err
}

// Peek returns the start of a file, or as much of it as can be read.
func Peek(path string) []byte {
	handle, _, err := OpenRegular(path)
	if err != nil {
		return nil
	}
	defer func() { _ = handle.Close() }()
	start, _ := ReadStart(handle)
	return start
}
