package model

import (
	"fmt"

	"github.com/inferdiff/inferdiff/reference-engine/checkpoint"
)

// tensorReader reads a tensor in the order that the model uses, and refuses values that are not finite.
type tensorReader struct {
	source       *checkpoint.Checkpoint
	tensor       checkpoint.Tensor
	permutedHead int // see nn.Slot
}

// storedRow returns where the file keeps a row.
func (r tensorReader) storedRow(row int) int {
	if r.permutedHead == 0 {
		return row
	}
	element, half := row%r.permutedHead, r.permutedHead/2
	return row - element + element%half*2 + element/half
}

// readRows fills dst with whole rows of a matrix, still encoded.
func (r tensorReader) readRows(dst []byte, first int) error {
	rowBytes := int(r.tensor.Size / int64(r.tensor.Shape[0]))
	if r.permutedHead == 0 {
		return r.read(dst, int64(first)*int64(rowBytes))
	}
	for row := range len(dst) / rowBytes {
		if err := r.read(dst[row*rowBytes:][:rowBytes], int64(r.storedRow(first+row))*int64(rowBytes)); err != nil {
			return err
		}
	}
	return nil
}

// readVector decodes a tensor of one dimension.
func (r tensorReader) readVector() ([]float32, error) {
	encoded, stored := make([]byte, r.tensor.Size), make([]float32, r.tensor.Len())
	if err := r.read(encoded, 0); err != nil {
		return nil, err
	}
	if err := r.tensor.Type.Dequantize(stored, encoded); err != nil {
		return nil, fmt.Errorf("tensor %q: %w", r.tensor.Name, err)
	}
	values := make([]float32, len(stored))
	for index := range values {
		values[index] = stored[r.storedRow(index)]
	}
	return values, nil
}

func (r tensorReader) read(dst []byte, offset int64) error {
	if count, err := r.source.Reader(r.tensor).ReadAt(dst, offset); count < len(dst) {
		return fmt.Errorf("reading tensor %q: %w", r.tensor.Name, err)
	}
	kind := r.tensor.Type
	block, found := kind.FirstNonFinite(dst)
	if !found {
		return nil
	}
	what := "weight"
	if kind.Quantized() {
		what = "block scale"
	}
	element := (offset/int64(kind.BlockBytes()) + int64(block)) * int64(kind.BlockLen())
	return nonFinite{fmt.Errorf("tensor %q has a non-finite %s (NaN or infinity) at element %d", r.tensor.Name, what, element)}
}

type nonFinite struct{ error }

func (nonFinite) Is(target error) bool { return target == checkpoint.ErrDamaged }
