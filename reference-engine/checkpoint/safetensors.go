package checkpoint

import (
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"

	"github.com/inferdiff/inferdiff/reference-engine/checkpoint/internal/disk"
	"github.com/inferdiff/inferdiff/reference-engine/checkpoint/internal/safetensors"
	"github.com/inferdiff/inferdiff/reference-engine/internal/quant"
)

func (h *Header) readSafetensors(file io.ReaderAt) error {
	header, err := safetensors.ReadHeader(io.NewSectionReader(file, 0, h.size), h.size)
	if err != nil {
		return err
	}
	tensors := make([]Tensor, 0, len(header.Tensors))
	covered := header.DataStart
	for _, entry := range header.Tensors {
		tensor, err := safetensorsTensor(header, entry)
		if err != nil {
			h.note(Flaw{Err: err, Tensor: entry.Name})
			continue
		}
		if tensor.Type == quant.Unknown {
			h.noteUnknown(fmt.Sprintf("dtype %.40q", entry.Type), tensor)
		}
		tensors, covered = append(tensors, tensor), covered+tensor.Size
	}
	sortByOffset(tensors)
	h.place(tensors)
	// The format allows no gaps, and a badly resumed download leaves a file too long.
	if covered != h.size && len(h.Flaws) == 0 {
		h.note(Flaw{Err: fmt.Errorf("the file is corrupt: %d of its %d bytes belong to no tensor", h.size-covered, h.size)})
	}
	return nil
}

func safetensorsTensor(header *safetensors.Header, entry safetensors.Tensor) (Tensor, error) {
	kind := quant.OfSafetensors(entry.Type)
	tensor, err := newTensor(entry.Name, kind, entry.Shape, header.DataStart, entry.Begin)
	switch span := entry.End - entry.Begin; {
	case err != nil:
	case kind == quant.Unknown:
		tensor.Size = int64(min(span, maxTensorValues))
	case uint64(tensor.Size) != span:
		err = fmt.Errorf("tensor %.200q: %s of shape %v takes %d bytes, but its data_offsets span %d",
			entry.Name, kind, entry.Shape, tensor.Size, span)
	}
	return tensor, err
}

// checkIndex checks that each tensor is where the index says. Like
// transformers, it allows a shard to hold more than the index lists.
func (c *Checkpoint) checkIndex(path string, index safetensors.Index) error {
	for _, name := range slices.Sorted(maps.Keys(index)) {
		if tensor, _ := c.Tensor(name); tensor.File != filepath.Join(c.folder, index[name]) {
			return disk.InFile(path, fmt.Errorf("tensor %.200q is not in %q, where the index puts it", name, index[name]))
		}
	}
	return nil
}
