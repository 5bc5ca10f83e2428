package model

import (
	"context"
	"slices"

	"github.com/inferdiff/inferdiff/reference-engine/checkpoint"
	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels"
	"github.com/inferdiff/inferdiff/reference-engine/internal/nn"
	"github.com/inferdiff/inferdiff/reference-engine/internal/quant"
)

// standIn takes the place of a matrix that is still in its file, or of a rounded copy of it.
type standIn struct {
	slot    *nn.Slot
	pieces  []*piece
	rounded Quantization
}

func (s *standIn) Type() *quant.Type {
	if s.rounded != "" {
		return quantizers[s.rounded].stored
	}
	return s.slot.Type()
}

func (*standIn) Free() {}

// piece is the rows of a matrix that are loaded together: all of them, unless it is too large.
type piece struct {
	slot        *nn.Slot
	first, rows int
	order       int // among all pieces, as their slots were declared
	// loaded has the weights and their rounded copies, or is nil.
	loaded map[Quantization]kernels.Matrix
}

// shelf holds as many pieces as fit in its share of the memory.
type shelf struct {
	source   *checkpoint.Checkpoint
	backend  kernels.Backend
	standIns []*standIn
	pieces   []*piece

	// roundings are the copies that the sweep wants of each piece.
	roundings []Quantization
	held      []*piece // in the order of loading
	left      int64
	stored    []byte // a piece as its file has it
}

// heldBytes returns the memory for some rows of a matrix, and for its rounded copies.
func heldBytes(s nn.Slot, rows int, roundings []Quantization) int64 {
	size := int64(s.Type().HeldBytes(rows * s.Columns))
	for _, to := range roundings {
		if isQuantizable(s) {
			size += int64(quantizers[to].stored.HeldBytes(rows * s.Columns))
		}
	}
	return size
}

// newShelf puts a stand-in in the place of each matrix.
func newShelf(source *checkpoint.Checkpoint, backend kernels.Backend, matrices []nn.Slot, size int64) *shelf {
	s := &shelf{source: source, backend: backend, left: size}
	for i := range matrices {
		slot := &matrices[i]
		whole, rows := &standIn{slot: slot}, slot.Rows
		if rowBytes := heldBytes(*slot, 1, []Quantization{WeightsInt8}); int64(rows)*rowBytes > size {
			rows = int(max(1, size/2/rowBytes))
		}
		for first := 0; first < slot.Rows; first += rows {
			next := &piece{slot: slot, first: first, rows: min(rows, slot.Rows-first), order: len(s.pieces)}
			whole.pieces, s.pieces = append(whole.pieces, next), append(s.pieces, next)
		}
		*slot.Matrix, s.standIns = whole, append(s.standIns, whole)
	}
	return s
}

// roundedTo returns the stand-ins for a rounded copy of the layers' matrices, or nil for no quantization. The shelf
// must be empty.
func (s *shelf) roundedTo(to Quantization) map[kernels.Matrix]kernels.Matrix {
	if to == "" {
		return nil
	}
	if !slices.Contains(s.roundings, to) {
		s.roundings = append(s.roundings, to)
	}
	copyOf := map[kernels.Matrix]kernels.Matrix{}
	for _, own := range s.standIns {
		if isQuantizable(*own.slot) {
			copyOf[own] = &standIn{own.slot, own.pieces, to}
		}
	}
	return copyOf
}

// load makes room by dropping the latest pieces. Passes use the same ones in the same order, so those are needed last.
func (s *shelf) load(ctx context.Context, p *piece) (err error) {
	size := heldBytes(*p.slot, p.rows, s.roundings)
	for len(s.held) > 0 && size > s.left {
		s.dropLatest()
	}
	whole, err := matrixSource(ctx, s.source, *p.slot)
	if err != nil {
		return err
	}
	own := whole
	own.Rows, own.ReadRows = p.rows, func(dst []byte, first int) error { return whole.ReadRows(dst, p.first+first) }
	sources := map[Quantization]kernels.MatrixSource{"": own}
	if len(s.roundings) > 0 && isQuantizable(*p.slot) {
		if sources[""], err = s.inMemory(own); err != nil {
			return err
		}
		for _, to := range s.roundings {
			sources[to] = quantizers[to].round(sources[""])
		}
	}
	p.loaded, s.held, s.left = map[Quantization]kernels.Matrix{}, append(s.held, p), s.left-size
	for to, source := range sources {
		matrix, err := s.backend.NewMatrix(source)
		if err != nil {
			s.dropLatest()
			return err
		}
		p.loaded[to] = matrix
	}
	return nil
}

// inMemory reads weights once, for several matrices to be made of them.
func (s *shelf) inMemory(source kernels.MatrixSource) (kernels.MatrixSource, error) {
	rowBytes := source.Type.Bytes(source.Columns)
	stored := resize(&s.stored, source.Rows*rowBytes)
	err := source.ReadRows(stored, 0)
	source.ReadRows = func(dst []byte, first int) error {
		copy(dst, stored[first*rowBytes:])
		return nil
	}
	return source, err
}

func (s *shelf) dropLatest() {
	p := s.held[len(s.held)-1]
	for _, matrix := range p.loaded {
		matrix.Free()
	}
	p.loaded, s.held, s.left = nil, s.held[:len(s.held)-1], s.left+heldBytes(*p.slot, p.rows, s.roundings)
}

func (s *shelf) clear() {
	for len(s.held) > 0 {
		s.dropLatest()
	}
}

// embed loads only the rows that tokens name.
func (s *shelf) embed(ctx context.Context, out kernels.Buffer, table *nn.Slot, tokens []int32) error {
	whole, err := matrixSource(ctx, s.source, *table)
	if err != nil {
		return err
	}
	some, rowBytes := whole, whole.Type.Bytes(whole.Columns)
	some.Rows, some.ReadRows = len(tokens), func(dst []byte, first int) (err error) {
		for row := 0; row*rowBytes < len(dst) && err == nil; row++ {
			err = whole.ReadRows(dst[row*rowBytes:][:rowBytes], int(tokens[first+row]))
		}
		return err
	}
	matrix, err := s.backend.NewMatrix(some)
	if err != nil {
		return err
	}
	defer matrix.Free()
	rows := make([]int32, len(tokens))
	for i := range rows {
		rows[i] = int32(i)
	}
	s.backend.Embed(out, matrix, rows)
	return nil
}
