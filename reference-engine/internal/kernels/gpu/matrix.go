package gpu

import (
	"fmt"

	"golang.org/x/sync/errgroup"

	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels"
	"github.com/inferdiff/inferdiff/reference-engine/internal/quant"
)

const (
	// widenedValues bounds the float32 copy of the weights that a large batch multiplies by.
	widenedValues = 32 << 20
	// tiledFrom is the least number of rows for which that copy is made.
	tiledFrom = 33
	// panelsAtOnce are read in parallel, and uploaded together.
	panelsAtOnce = 16
)

// matrix is laid out as source/weights.cl describes. Rows and the last panel are padded with zeros.
type matrix struct {
	owner           *backend
	memory          Memory
	weightType      *quant.Type
	form            *formLayout // nil if the rows are the file's own
	rowWords        int
	outputs, inputs int
}

func (m *matrix) Type() *quant.Type { return m.weightType }

func (m *matrix) Free() { m.owner.free(m.memory) }

func (m *matrix) tileValues() int { return tile * roundUp(m.inputs, step) }

// tilesAtOnce returns how many tiles of outputs are widened at a time.
func (m *matrix) tilesAtOnce() int {
	return min(divideUp(m.outputs, tile), max(1, widenedValues/m.tileValues()))
}

func (b *backend) NewMatrix(source kernels.MatrixSource) (_ kernels.Matrix, err error) {
	if !source.Type.Decodable() {
		return nil, fmt.Errorf("weights of type %s are not supported", source.Type)
	}
	if source.Columns%source.Type.BlockLen() != 0 {
		return nil, fmt.Errorf("a row of %d weights is not made of whole %s blocks", source.Columns, source.Type)
	}
	m := &matrix{owner: b, weightType: source.Type, outputs: source.Rows, inputs: source.Columns}
	m.rowWords = divideUp(source.Type.Bytes(roundUp(m.inputs, step)), 4)
	var description []uint32
	if source.Type.Form() != nil {
		m.form = layOutForm(source.Type, m.inputs)
		m.rowWords, description = m.form.size/4, m.form.description()
	}
	if err := b.reserve(&b.widened, "widened weights", 4*m.tilesAtOnce()*m.tileValues()); err != nil {
		return nil, err
	}
	rowsEnd := 4 * m.rowWords * roundUp(m.outputs, panel)
	if m.memory, err = b.allocate("the weights", rowsEnd+4*len(description)); err != nil {
		return nil, err
	}
	if m.form != nil {
		b.do("uploading weights", func() error { return b.queue.Write(m.memory, rowsEnd, bytesOf(description)) })
	}
	if err := b.fill(m, source); err != nil {
		b.free(m.memory)
		return nil, err
	}
	return m, nil
}

// fill streams the source into m.
func (b *backend) fill(m *matrix, source kernels.MatrixSource) error {
	staging := make([]uint32, min(panelsAtOnce*panel, roundUp(m.outputs, panel))*m.rowWords)
	for first := 0; first < m.outputs && b.failure == nil; first += panelsAtOnce * panel {
		words := staging[:min(len(staging), roundUp(m.outputs-first, panel)*m.rowWords)]
		clear(words)
		var panels errgroup.Group
		for row := 0; row*m.rowWords < len(words); row += panel {
			panels.Go(func() error { return m.readPanel(words[row*m.rowWords:], source, first+row) })
		}
		if err := panels.Wait(); err != nil {
			return err
		}
		b.do("uploading weights", func() error { return b.queue.Write(m.memory, 4*first*m.rowWords, bytesOf(words)) })
	}
	return b.failure
}

func (m *matrix) readPanel(dst []uint32, source kernels.MatrixSource, first int) error {
	rowBytes, rows := m.weightType.Bytes(m.inputs), min(panel, m.outputs-first)
	stored, padded := make([]byte, rows*rowBytes), make([]uint32, m.rowWords)
	if err := source.ReadRows(stored, first); err != nil {
		return err
	}
	var block quant.Block
	for row := range rows {
		if src := stored[row*rowBytes:][:rowBytes]; m.form != nil {
			m.form.pack(bytesOf(padded), src, &block)
		} else {
			copy(bytesOf(padded), src)
		}
		for index, word := range padded {
			dst[index*panel+row] = word
		}
	}
	return nil
}

func (b *backend) Embed(out kernels.Buffer, table kernels.Matrix, tokens []int32) {
	b.launch("embed", across(divideUp(out.Width(), step), len(tokens)), out, table, b.send(&b.tokens, appendWords(nil, tokens...)))
}

func (b *backend) Linear(out, in kernels.Buffer, weights kernels.Matrix, bias kernels.Buffer) {
	m, rows := weights.(*matrix), in.Len()
	if integers, is := in.(integerRows); is {
		b.linearIntegers(out, integers.buffer, m, bias)
		return
	}
	bias, hasBias := orStandIn(bias, in)
	if rows < tiledFrom {
		b.launch("linear_rows", Grid{divideUp(m.outputs, panel), divideUp(rows, fewRows), linearThreads}, out, in, bias, hasBias, m, rows)
		return
	}
	for first := 0; first < m.outputs; first += m.tilesAtOnce() * tile {
		tiles := min(m.tilesAtOnce(), divideUp(m.outputs-first, tile))
		b.launch("widen", Grid{divideUp(m.inputs, step), tiles, tile}, b.widened, m, first)
		b.launch("linear_tiles", Grid{divideUp(rows, tile), tiles, linearThreads},
			out, in, bias, hasBias, b.widened, rows, m.outputs, m.inputs, first)
	}
}
