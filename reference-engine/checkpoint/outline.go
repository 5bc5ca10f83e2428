package checkpoint

import (
	"io/fs"

	"github.com/inferdiff/inferdiff/reference-engine/checkpoint/internal/disk"
)

// Outline stands for a checkpoint that is yet to be written. It has settings, in a folder or if that is nil as GGUF
// metadata, and tensors that have only a name and perhaps a shape.
func Outline(folder fs.FS, metadata Metadata, shapes map[string][]int) *Checkpoint {
	c := &Checkpoint{fsys: folder, format: Safetensors, metadata: metadata, byName: map[string]int{}, outline: true}
	if folder == nil {
		c.format = GGUF
	}
	for name, shape := range shapes {
		c.byName[name] = len(c.tensors)
		c.tensors = append(c.tensors, Tensor{Name: name, Type: F32, Shape: shape})
	}
	c.assembly.Do(func() { c.assembled = c })
	return c
}

// IsOutline reports whether Outline made the checkpoint.
func (c *Checkpoint) IsOutline() bool { return c.outline }

// OpenGGUF reads a GGUF file that is in memory.
func OpenGGUF(name string, data []byte) (*Checkpoint, error) {
	file, err := newWeightFile(name, disk.InMemory(data), int64(len(data)))
	if err != nil {
		return nil, err
	}
	c := &Checkpoint{path: name, byName: map[string]int{}}
	return c, c.add(file)
}
