package checkpoint

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"sync"

	"github.com/inferdiff/inferdiff/reference-engine/checkpoint/internal/disk"
	"github.com/inferdiff/inferdiff/reference-engine/checkpoint/internal/filenames"
)

// embedded maps the names given to Embed to their folders.
var embedded sync.Map

// Embed makes name stand for a folder that is part of the program, in Resolve and Open. The name then wins over a path
// that is spelled the same, so that it means the same weights in every working directory.
func Embed(name string, folder fs.FS) { embedded.Store(name, folder) }

// Embedded returns the folder that Embed gave a name.
func Embedded(name string) (fs.FS, bool) {
	folder, found := embedded.Load(name)
	if !found {
		return nil, false
	}
	return folder.(fs.FS), true
}

// IsEmbedded reports whether Embed gave a folder this name.
func IsEmbedded(name string) bool {
	_, found := Embedded(name)
	return found
}

// OpenFS reads a Hugging Face folder whose weights are one model.safetensors, which it holds in memory. The name
// stands in for the folder's path.
func OpenFS(name string, folder fs.FS) (*Checkpoint, error) {
	const weights = "model" + filenames.SafetensorsSuffix
	c := &Checkpoint{path: name, folder: name, fsys: folder, byName: map[string]int{}}
	path := filepath.Join(name, weights)
	data, err := fs.ReadFile(folder, weights)
	if err != nil {
		return nil, disk.InFile(path, err)
	}
	file, err := newWeightFile(path, disk.InMemory(data), int64(len(data)))
	if err != nil {
		return nil, err
	}
	if file.Format != Safetensors {
		return nil, disk.InFile(path, fmt.Errorf("a %s file, not safetensors", file.Format))
	}
	if err := c.add(file); err != nil {
		return nil, disk.InFile(path, err)
	}
	return c, nil
}
