// Package output writes files where the user asks, and loses none: an output replaces only an empty file or an
// earlier output of its kind, whole or not at all.
package output

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Kind is a kind of file that we write.
type Kind struct {
	// Name follows "is not", as in "a baseline".
	Name string
	// Start matches how every such file begins, in whichever version wrote it.
	Start *regexp.Regexp
}

// File is a file to write.
type File struct {
	Path string
	Kind Kind
}

// Check returns why the file cannot be written without a loss, or at all. Its folder must exist.
func (f File) Check() error {
	if err := f.CheckKind(); err != nil || writtenInPlace(f.Path) {
		return err
	}
	folder := filepath.Dir(Resolve(f.Path))
	probe, err := os.CreateTemp(folder, ".inferdiff-")
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return fmt.Errorf("cannot write %s: %w", f.Path, failure.Err)
	}
	return errors.Join(probe.Close(), os.Remove(probe.Name()))
}

// CheckKind returns an error if writing the file would lose something of another kind.
func (f File) CheckKind() error {
	info, err := os.Stat(f.Path)
	switch {
	case f.Path == "" || os.IsPathSeparator(f.Path[len(f.Path)-1]) || err == nil && info.IsDir():
		return fmt.Errorf("%q must name a file", f.Path)
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil || !Replaces(f.Path):
		return err
	}
	start, err := readStart(f.Path)
	if err == nil && !f.Kind.Start.Match(start) {
		err = fmt.Errorf("%s is not %s, and would be lost; name another file, or remove that one", f.Path, f.Kind.Name)
	}
	return err
}

// readStart also reads a file that an editor has saved in another encoding.
func readStart(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	start, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), 4<<10))
	return start, errors.Join(err, file.Close())
}

// Write looks at what is there once more, since hours may have passed. It follows links.
func (f File) Write(data []byte) error {
	if err := f.CheckKind(); err != nil {
		return err
	}
	if writtenInPlace(f.Path) {
		return Append(f.Path, data)
	}
	return Replace(Resolve(f.Path), data)
}

// Append adds to a file or a stream.
func Append(path string, data []byte) error {
	// A second descriptor would have its own offset, and one would write over the other.
	if stream := standardStream(path); stream != nil {
		_, err := stream.Write(data)
		return err
	}
	return write(path, data, os.O_APPEND, 0o666)
}

// Create writes a file that must not be there yet.
func Create(path string, data []byte, mode fs.FileMode) error {
	return write(path, data, os.O_EXCL, mode)
}

func write(path string, data []byte, flag int, mode fs.FileMode) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|flag, mode)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	return errors.Join(err, file.Close())
}

// Replaces reports whether there is anything at path for an output to take the place of.
func Replaces(path string) bool {
	_, err := os.Stat(path)
	return err == nil && !writtenInPlace(path)
}

// writtenInPlace is true of a stream, and of an empty file, which its maker may hold open or have mounted.
func writtenInPlace(path string) bool {
	info, err := os.Stat(path)
	return err == nil && (info.Size() == 0 || IsStream(path))
}

// IsStream reports whether path is a pipe, a terminal or the like, or a descriptor that we were given.
func IsStream(path string) bool {
	info, err := os.Stat(path)
	if err != nil {
		return false
	}
	return info.Mode()&(fs.ModeNamedPipe|fs.ModeCharDevice|fs.ModeSocket) != 0 || standardStream(path) != nil || strings.HasPrefix(path, "/dev/fd/")
}

func standardStream(path string) *os.File {
	named, _ := os.Stat(path) // One that is not there is the same as none.
	for _, stream := range []*os.File{os.Stdout, os.Stderr} {
		if info, err := stream.Stat(); err == nil && os.SameFile(info, named) {
			return stream
		}
	}
	return nil
}
