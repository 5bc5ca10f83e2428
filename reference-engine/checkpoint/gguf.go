package checkpoint

import (
	"fmt"
	"io"
	"slices"

	"github.com/inferdiff/inferdiff/reference-engine/checkpoint/internal/gguf"
	"github.com/inferdiff/inferdiff/reference-engine/internal/quant"
)

func (h *Header) readGGUF(file io.ReaderAt) error {
	header, err := gguf.ReadHeader(io.NewSectionReader(file, 0, h.size), h.size)
	if err != nil {
		return err
	}
	h.Metadata, h.Alignment, h.DataStart = header.Metadata, header.Alignment, header.DataStart
	tensors := make([]Tensor, 0, len(header.Tensors))
	for _, entry := range header.Tensors {
		tensor, err := ggufTensor(header, entry)
		if err != nil {
			h.note(Flaw{Err: err, Tensor: entry.Name})
			continue
		}
		if tensor.Type == quant.Unknown {
			h.noteUnknown(fmt.Sprintf("GGUF type %d", entry.Type), tensor)
		}
		tensors = append(tensors, tensor)
	}
	sortByOffset(tensors)
	// All that is known of the size of an unknown type is where the next tensor begins.
	next := h.size
	for i, tensor := range slices.Backward(tensors) {
		if tensor.Type == quant.Unknown {
			tensors[i].Size = max(next-tensor.Offset, 1)
		}
		next = tensor.Offset
	}
	h.place(tensors)
	return nil
}

func ggufTensor(header *gguf.Header, entry gguf.Tensor) (Tensor, error) {
	kind := quant.OfGGUF(entry.Type)
	if len(entry.Dimensions) > 0 && entry.Dimensions[0]%uint64(kind.BlockLen()) != 0 {
		return Tensor{}, fmt.Errorf("tensor %.200q: a row of %d values is not a whole number of %s blocks of %d",
			entry.Name, entry.Dimensions[0], kind, kind.BlockLen())
	}
	if entry.Offset%uint64(header.Alignment) != 0 {
		return Tensor{}, fmt.Errorf("tensor %.200q: offset %d is not a multiple of the alignment, %d",
			entry.Name, entry.Offset, header.Alignment)
	}
	shape := slices.Clone(entry.Dimensions)
	slices.Reverse(shape)
	return newTensor(entry.Name, kind, shape, header.DataStart, entry.Offset)
}

// CheckSplit compares the parts of a GGUF model with what their headers say
// about the split, which catches parts that were renamed or mixed up. It returns the index of the part at fault.
func CheckSplit(parts []*Header) (part int, err error) {
	tensors := 0
	for i, file := range parts {
		count, _ := file.Metadata.Int("split.count")
		number, _ := file.Metadata.Int("split.no")
		switch {
		case len(parts) == 1 && count > 1:
			return i, fmt.Errorf("part %d of a model split in %d, whose other parts cannot be found "+
				"because its name does not end in -%05d-of-%05d.gguf", number+1, count, number+1, count)
		case len(parts) > 1 && (count != int64(len(parts)) || number != int64(i)):
			return i, fmt.Errorf("named as part %d of %d, but its header says part %d of %d",
				i+1, len(parts), number+1, max(count, 1))
		}
		tensors += len(file.Tensors)
	}
	if want, ok := parts[0].Metadata.Int("split.tensors.count"); ok && len(parts) > 1 && want != int64(tensors) {
		return 0, fmt.Errorf("split.tensors.count is %d, but the parts hold %d tensors", want, tensors)
	}
	return 0, nil
}
