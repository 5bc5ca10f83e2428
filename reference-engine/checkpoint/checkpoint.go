// Package checkpoint reads model weights. It knows the safetensors and GGUF file formats, and no model architecture.
// It leaves downloads to package hub, and package integrity builds on both to check files for damage.
package checkpoint

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/inferdiff/inferdiff/reference-engine/checkpoint/internal/disk"
)

// Format is a checkpoint's file format.
type Format string

// The formats that Open reads.
const (
	Safetensors Format = "safetensors"
	GGUF        Format = "gguf"
)

// String returns the format's name in lower case.
func (f Format) String() string { return string(f) }

// Checkpoint is an open set of weight files. It is safe for concurrent use.
type Checkpoint struct {
	path     string
	folder   string
	fsys     fs.FS // the folder, if it is not on disk
	format   Format
	files    []*weightFile
	tensors  []Tensor
	byName   map[string]int
	metadata Metadata
	outline  bool

	assembly    sync.Once
	assembled   *Checkpoint
	assemblyErr error
	float8Cache bool
}

// Open reads the headers of the checkpoint at path and checks that every
// tensor lies within its file. The path is a folder, a safetensors file or
// index, or a GGUF file; any one shard stands for the whole checkpoint. It
// may also be a name that was given to Embed.
func Open(path string) (*Checkpoint, error) {
	if folder, found := Embedded(path); found {
		return OpenFS(path, folder)
	}
	entry, err := FindEntry(path)
	if err != nil {
		return nil, err
	}
	c := &Checkpoint{path: path, folder: filepath.Dir(entry), byName: map[string]int{}}
	if err := c.load(entry); err != nil {
		_ = c.Close() // Nothing was written, and err says more.
		if IsDamage(err) {
			err = damaged{err}
		}
		return nil, err
	}
	return c, nil
}

// Format returns the format of the weight files.
func (c *Checkpoint) Format() Format { return c.format }

// Path returns the path that was given to Open.
func (c *Checkpoint) Path() string { return c.path }

// OnDisk reports whether Path is a real path, and not a name for an fs.FS.
func (c *Checkpoint) OnDisk() bool { return c.fsys == nil }

// Files returns the paths of the files that hold tensors, in shard order.
func (c *Checkpoint) Files() []string {
	paths := make([]string, len(c.files))
	for i, file := range c.files {
		paths[i] = file.path
	}
	return paths
}

// Tensors returns every tensor, ordered by file and then by offset.
func (c *Checkpoint) Tensors() []Tensor { return slices.Clone(c.tensors) }

// Tensor returns the tensor with the given name.
func (c *Checkpoint) Tensor(name string) (Tensor, bool) {
	i, ok := c.byName[name]
	if !ok {
		return Tensor{}, false
	}
	return c.tensors[i], true
}

// Reader returns the stored bytes of one of this checkpoint's tensors. It is
// valid until Close. For a tensor from elsewhere it is empty.
func (c *Checkpoint) Reader(tensor Tensor) *io.SectionReader {
	if tensor.matrix != nil {
		return io.NewSectionReader(assembledReader{tensor.matrix.Open()}, 0, tensor.Size)
	}
	for _, file := range c.files {
		if file.path == tensor.File {
			return io.NewSectionReader(file.handle, tensor.Offset, tensor.Size)
		}
	}
	return io.NewSectionReader(nil, 0, 0)
}

// Metadata returns a GGUF checkpoint's key-value pairs. It is empty for
// safetensors.
func (c *Checkpoint) Metadata() Metadata { return c.metadata }

// ReadFile returns a file, such as config.json, from the folder of a
// safetensors checkpoint. A missing file gives fs.ErrNotExist, and so does any
// name for GGUF, whose neighbours may belong to another model.
func (c *Checkpoint) ReadFile(name string) ([]byte, error) {
	if c.format == GGUF || !filepath.IsLocal(name) {
		return nil, fmt.Errorf("%q is not part of %q: %w", name, c.path, fs.ErrNotExist)
	}
	if c.fsys != nil {
		return fs.ReadFile(c.fsys, name)
	}
	// A template keeps its byte order mark, since transformers puts that in the prompt.
	if filepath.Ext(name) == ".json" {
		return disk.ReadText(filepath.Join(c.folder, name))
	}
	return disk.ReadSmallFile(filepath.Join(c.folder, name))
}

// Close closes the files. Calling it again does nothing.
func (c *Checkpoint) Close() error {
	var failures []error
	for _, file := range c.files {
		if err := file.handle.Close(); !errors.Is(err, os.ErrClosed) {
			failures = append(failures, err)
		}
	}
	return errors.Join(failures...)
}
