package model

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"github.com/x448/float16"

	"github.com/inferdiff/inferdiff/reference-engine/checkpoint"
	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels"
	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels/stablemath"
	"github.com/inferdiff/inferdiff/reference-engine/internal/nn"
)

// Quantization is the precision to which a server rounds the layers' weights as it loads them. The zero value is none.
type Quantization string

// The quantizations. reference-engine/internal/kernels/README.md gives their arithmetic.
const (
	WeightsInt8 Quantization = "int8"
	WeightsFP8  Quantization = "fp8"
	WeightsInt4 Quantization = "int4"
)

// quantizer rounds a matrix, and has the format in which servers give such a matrix its input.
type quantizer struct {
	stored    checkpoint.Type
	input     kernels.Format
	appendRow func(dst []byte, row []float32) []byte
}

var quantizers = map[Quantization]quantizer{
	WeightsInt8: {checkpoint.Q8_0, kernels.Int8Block32, appendInt8},
	WeightsFP8:  {checkpoint.Q8_0, kernels.Float8, appendFP8},
	WeightsInt4: {checkpoint.Q4_0, kernels.Int8Block32, appendInt4},
}

// Known reports whether this is a quantization or the zero value.
func (q Quantization) Known() bool { return q == "" || quantizers[q].appendRow != nil }

const blockLen = 32

// quantized is a rounded copy of the layers' matrices. A model keeps only the one that was used last.
type quantized struct {
	to     Quantization
	copyOf map[kernels.Matrix]kernels.Matrix
}

// quantizedTo returns nil for no quantization. It uses the workspace, so it must not be called during a pass.
func (m *Model) quantizedTo(ctx context.Context, to Quantization) (map[kernels.Matrix]kernels.Matrix, error) {
	if to == "" {
		return nil, nil
	}
	if m.quantized.to == to {
		return m.quantized.copyOf, nil
	}
	for _, old := range m.quantized.copyOf {
		old.Free()
	}
	m.quantized = quantized{copyOf: map[kernels.Matrix]kernels.Matrix{}}

	q := quantizers[to]
	slots := slices.DeleteFunc(slices.Clone(m.network.Slots), func(s nn.Slot) bool { return !isQuantizable(s) })
	var size int64
	for _, s := range slots {
		size += int64(s.Rows * s.Columns / blockLen * q.stored.BlockBytes())
	}
	if err := m.backend.CheckRoom(fmt.Sprintf("a copy of the weights in %s", to), size); err != nil {
		return nil, err
	}
	for _, s := range slots {
		rounded, err := m.quantize(ctx, s, q)
		if err != nil {
			return nil, err
		}
		m.quantized.copyOf[*s.Matrix] = rounded
	}
	m.quantized.to = to
	return m.quantized.copyOf, nil
}

// isQuantizable leaves out what servers keep at a higher precision: the embedding and the output layer, and in
// llama.cpp any row of broken blocks.
func isQuantizable(s nn.Slot) bool {
	return s.Matrix != nil && s.Layer != nn.NoLayer && s.Columns%blockLen == 0
}

// round gives the weights that quantize does, from a source that is still at hand.
func (q quantizer) round(own kernels.MatrixSource) kernels.MatrixSource {
	rowBytes := q.stored.Bytes(own.Columns)
	return kernels.MatrixSource{Type: q.stored, Rows: own.Rows, Columns: own.Columns, ReadRows: func(dst []byte, first int) error {
		stored, values := make([]byte, own.Type.Bytes(own.Columns)), make([]float32, own.Columns)
		for row := range len(dst) / rowBytes {
			if err := cmp.Or(own.ReadRows(stored, first+row), own.Type.Dequantize(values, stored)); err != nil {
				return err
			}
			q.appendRow(dst[:row*rowBytes], values)
		}
		return nil
	}}
}

// quantize reads a matrix back from the back end as it would an embedding, so that the files need not stay open.
func (m *Model) quantize(ctx context.Context, s nn.Slot, q quantizer) (kernels.Matrix, error) {
	rows, columns := s.Rows, s.Columns
	room, rowBytes := m.workspace.Scratch(columns), columns/blockLen*q.stored.BlockBytes()
	encoded, values := make([]byte, 0, rows*rowBytes), make([]float32, min(rows, room.Len())*columns)
	for first := 0; first < rows; first += room.Len() {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		numbers := make([]int32, min(room.Len(), rows-first))
		for i := range numbers {
			numbers[i] = int32(first + i)
		}
		some := room.Rows(0, len(numbers))
		m.backend.Embed(some, *s.Matrix, numbers)
		if err := m.backend.Download(values, some); err != nil {
			return nil, err
		}
		for row := range slices.Chunk(values[:len(numbers)*columns], columns) {
			encoded = q.appendRow(encoded, row)
		}
	}
	return m.backend.NewMatrix(kernels.MatrixSource{Type: q.stored, Rows: rows, Columns: columns, ReadRows: func(dst []byte, first int) error {
		copy(dst, encoded[first*rowBytes:])
		return nil
	}})
}

// appendInt8 has one scale for the whole row, as GPU servers do. That is coarser than GGML's blocks.
func appendInt8(dst []byte, row []float32) []byte {
	largest := extremeOf(row)
	for block := range slices.Chunk(row, blockLen) {
		dst = appendQ8Block(dst, block, largest)
	}
	return dst
}

// appendFP8 stores the rounded values as Q8_0, which every back end can multiply and which adds little to their error.
func appendFP8(dst []byte, row []float32) []byte {
	const largestFloat8 = 448
	if scale := extremeOf(row) / largestFloat8; scale != 0 {
		for i, x := range row {
			row[i] = stablemath.RoundF8(x/scale) * scale
		}
	}
	for block := range slices.Chunk(row, blockLen) {
		dst = appendQ8Block(dst, block, extremeOf(block))
	}
	return dst
}

func appendQ8Block(dst []byte, block []float32, extreme float32) []byte {
	scale := extreme / 127
	dst = appendScale(dst, scale)
	for _, x := range block {
		dst = append(dst, byte(level(x, scale, -127, 127)))
	}
	return dst
}

func appendInt4(dst []byte, row []float32) []byte {
	for block := range slices.Chunk(row, blockLen) {
		scale := extremeOf(block) / -8
		dst = appendScale(dst, scale)
		for i, x := range block[:blockLen/2] {
			dst = append(dst, byte(level(x, scale, -8, 7)+8)|byte(level(block[i+blockLen/2], scale, -8, 7)+8)<<4)
		}
	}
	return dst
}

func appendScale(dst []byte, scale float32) []byte {
	return binary.LittleEndian.AppendUint16(dst, float16.Fromfloat32(scale).Bits())
}

func level(x, scale float32, least, most int) int {
	if scale == 0 {
		return 0
	}
	return max(least, min(most, int(math.Floor(float64(x/scale)+0.5))))
}

// extremeOf returns the first value of the largest magnitude.
func extremeOf(values []float32) (extreme float32) {
	for _, x := range values {
		if math.Float32bits(x)<<1 > math.Float32bits(extreme)<<1 {
			extreme = x
		}
	}
	return extreme
}
