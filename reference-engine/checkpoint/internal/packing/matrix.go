// Package packing finds the quantized matrices of a checkpoint, whose codes, scales and zero points are separate
// tensors, and reads each as one tensor of blocks. The blocks decode to the values that the makers' code gives in float32.
package packing

import (
	"io"
	"sync"

	"github.com/inferdiff/inferdiff/reference-engine/internal/quant"
)

// Matrix is a quantized matrix, or a stack of them.
type Matrix struct {
	Name  string   // as if it were not quantized
	Parts []string // the stored tensors that it stands for
	// Err says why the matrix cannot be read, in which case what follows is not set.
	Err error

	Type  *quant.Type
	Shape []int // ending in outputs and inputs
	Input quant.Input

	planes
	// prepare, which may be nil, completes a copy of the planes with those that have to be computed or rearranged.
	prepare func(*planes) error
}

// planes are what blocks are assembled from, in this order. Any but the codes may be absent.
type planes struct {
	codes                  Part // row after row
	scales, offsets, outer grid
}

// grid has a number for each tile of each matrix. The tiles at the edges may be partial.
type grid struct {
	Part
	tile
}

type tile struct{ rows, columns int }

func (m *Matrix) rows() int    { return m.Shape[len(m.Shape)-2] }
func (m *Matrix) columns() int { return m.Shape[len(m.Shape)-1] }

// count returns the number of matrices in the stack.
func (m *Matrix) count() int { return product(m.Shape[:len(m.Shape)-2]) }

func (m *Matrix) whole() tile { return tile{m.rows(), m.columns()} }

// tiles returns how many lie down and across a matrix.
func (m *Matrix) tiles(t tile) (down, across int) {
	return (m.rows()-1)/t.rows + 1, (m.columns()-1)/t.columns + 1
}

// Open returns the matrix's blocks. Where the file keeps inputs first, it holds them in memory from the first read on.
func (m *Matrix) Open() io.ReaderAt { return reader{m, sync.OnceValues(m.preparePlanes)} }

func (m *Matrix) preparePlanes() (p planes, err error) {
	if p = m.planes; m.prepare != nil {
		err = m.prepare(&p)
	}
	return p, err
}

type reader struct {
	*Matrix
	prepared func() (planes, error)
}

// ReadAt must stay within the matrix.
func (r reader) ReadAt(dst []byte, offset int64) (int, error) {
	p, err := r.prepared()
	if err != nil || len(dst) == 0 {
		return 0, err
	}
	rowBytes := r.Type.Bytes(r.columns())
	first, skipped := int(offset/int64(rowBytes)), int(offset%int64(rowBytes))
	blocks := dst
	if skipped > 0 || len(dst)%rowBytes > 0 {
		blocks = make([]byte, (skipped+len(dst)+rowBytes-1)/rowBytes*rowBytes)
	}
	if err := r.assemble(blocks, p, first); err != nil {
		return 0, err
	}
	return copy(dst, blocks[skipped:]), nil
}

// assemble fills dst with whole rows, from first on.
func (m *Matrix) assemble(dst []byte, p planes, first int) error {
	blockLen, blockBytes := m.Type.BlockLen(), m.Type.BlockBytes()
	blocks := len(dst) / blockBytes
	perRow := m.columns() / blockLen
	rows, codeBytes := blocks/perRow, p.codes.size()/(m.count()*m.rows()*perRow)
	codes, err := p.codes.read(first*perRow*codeBytes, blocks*codeBytes)
	if err != nil {
		return err
	}
	for block := range blocks {
		copy(dst[block*blockBytes:], codes[block*codeBytes:][:codeBytes])
	}

	place := codeBytes // within a block
	for _, g := range []grid{p.scales, p.offsets, p.outer} {
		if !g.present() {
			continue
		}
		down, across := m.tiles(g.tile)
		start := func(row int) int { return (row/m.rows()*down + row%m.rows()/g.rows) * across }
		numbers, err := g.numbers(start(first), start(first+rows-1)+across-start(first))
		if err != nil {
			return err
		}
		size, perBlock := g.number().Size(), max(blockLen/g.columns, 1)
		blocksPerTile, width := max(g.columns/blockLen, 1), perBlock*size
		for row := range rows {
			from, to, left := (start(first+row)-start(first))*size, row*perRow*blockBytes+place, blocksPerTile
			for range perRow {
				for i := range width {
					dst[to+i] = numbers[from+i]
				}
				if to, left = to+blockBytes, left-1; left == 0 {
					from, left = from+width, blocksPerTile
				}
			}
		}
		place += width
	}
	return nil
}
