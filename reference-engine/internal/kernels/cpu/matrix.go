package cpu

import (
	"fmt"
	"sync/atomic"

	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels"
	"github.com/inferdiff/inferdiff/reference-engine/internal/quant"
)

// matrix is tiles laid out [panel][block]. Outputs beyond the last row have zero weights.
type matrix struct {
	*encoding                // nil unless tuned
	weightType               *quant.Type
	levels                   levelTable // unless tuned
	rows, columns            int
	panelBytes, fullTileSize int
	*region
}

func (m *matrix) Type() *quant.Type { return m.weightType }

// tuned reports whether the type has routines of its own. If not, each tile is a formTile.
func (m *matrix) tuned() bool { return m.encoding != nil }

func (m *matrix) tileSize(depth int) int {
	if m.tuned() {
		return m.tileBytes(depth)
	}
	return panelWidth * m.weightType.HeldBytes(depth)
}

func (m *matrix) panels() int { return divideUp(m.rows, panelWidth) }

// tile returns the panel's tile for the block of inputs that begins at start.
func (m *matrix) tile(panel, start int) tile {
	offset := panel*m.panelBytes + start/kernels.SumBlock*m.fullTileSize
	return tile{m.encoding, min(kernels.SumBlock, m.columns-start), m.bytes[offset:]}
}

func (b *backend) NewMatrix(source kernels.MatrixSource) (kernels.Matrix, error) {
	if !source.Type.Decodable() {
		return nil, fmt.Errorf("weights of type %s are not supported", source.Type)
	}
	if source.Columns%source.Type.BlockLen() != 0 {
		return nil, fmt.Errorf("a row of %d weights is not made of whole %s blocks", source.Columns, source.Type)
	}
	m := &matrix{encoding: encodings()[source.Type], weightType: source.Type, rows: source.Rows, columns: source.Columns}
	if !m.tuned() {
		m.levels = levelsOf(source.Type.Form())
	}
	m.fullTileSize = m.tileSize(kernels.SumBlock)
	m.panelBytes = m.columns / kernels.SumBlock * m.fullTileSize
	if rest := m.columns % kernels.SumBlock; rest > 0 {
		m.panelBytes += m.tileSize(rest)
	}
	region, err := b.memory.allocate(m.panels() * m.panelBytes)
	if err != nil {
		return nil, err
	}
	m.region = region
	preferHugePages(m.bytes)
	if err := b.fill(m, source); err != nil {
		region.Free()
		return nil, err
	}
	return m, nil
}

// fill streams the source into m, a panel at a time.
func (b *backend) fill(m *matrix, source kernels.MatrixSource) error {
	rowBytes := m.weightType.Bytes(m.columns)
	staging, err := b.memory.allocate(len(b.scratch) * panelWidth * rowBytes)
	if err != nil {
		return err
	}
	defer staging.Free()
	var failure atomic.Pointer[error]
	b.pool.run(m.panels(), func(panel, thread int) {
		if failure.Load() != nil {
			return
		}
		rows := min(panelWidth, m.rows-panel*panelWidth)
		stored := staging.bytes[thread*panelWidth*rowBytes:][:rows*rowBytes]
		if err := source.ReadRows(stored, panel*panelWidth); err != nil {
			failure.CompareAndSwap(nil, &err)
			return
		}
		var block unpackedBlock
		var formBlock quant.Block
		for start := 0; start < m.columns; start += kernels.SumBlock {
			t := m.tile(panel, start)
			from, size := m.weightType.Bytes(start), m.weightType.Bytes(t.depth)
			for output := range rows {
				if src := stored[output*rowBytes+from:][:size]; m.tuned() {
					m.pack(t, output, src, &block)
				} else {
					m.packForm(t, output, src, &formBlock)
				}
			}
		}
	})
	if err := failure.Load(); err != nil {
		return *err
	}
	return nil
}

// pack stores one output's weights in t.
func (m *matrix) pack(t tile, output int, src []byte, block *unpackedBlock) {
	switch m.fields {
	case fieldsF32:
		scatter(view[uint32](t.bytes)[output:], view[uint32](src))
	case fieldsF16:
		scatter(t.halves()[output:], view[uint16](src))
	case fieldsBF16:
		scatter(t.halves()[bfloatSlot(output):], view[uint16](src))
	default:
		blockLen, blockBytes := m.weightType.BlockLen(), m.weightType.BlockBytes()
		words := view[uint32](t.fieldBytes())[output:]
		for index := range t.depth / blockLen {
			m.unpack(block, src[index*blockBytes:])
			scatter(t.halves()[index*t.parts()*panelWidth+output:], block.halves[:t.parts()])
			column := words[index*blockLen*t.bits/32*panelWidth:]
			if t.dealt() {
				dealFields(column, block.fields[:blockLen], t.bits)
			} else {
				packFields(column, block.fields[:blockLen], uint(t.bits))
			}
		}
		if t.nested() { // then the tile is one block
			for group := range t.depth / t.groupLen() {
				scatter(t.multipliers()[group*t.parts()*panelWidth+output:], block.multipliers[group][:t.parts()])
			}
		}
	}
}

// scatter writes values down a column of a tile.
func scatter[T any](column, values []T) {
	for i, value := range values {
		column[i*panelWidth] = value
	}
}

// dealFields writes each group of fields down a column of words, one field to each word in turn.
func dealFields(column []uint32, fields []uint8, bits int) {
	for group, f := range view[[32]uint8](fields) {
		for word := range bits {
			var packed uint32
			for input, shift := word, 0; input < len(f); input, shift = input+bits, shift+bits {
				packed |= uint32(f[input]) << (shift & 31)
			}
			column[(group*bits+word)*panelWidth] = packed
		}
	}
}

// packFields writes fields down a column of words, as a bit stream.
func packFields(column []uint32, fields []uint8, bits uint) {
	var pending uint64
	var filled, word uint
	// Four fields at a time fill at most one word.
	for _, four := range view[[4]uint8](fields) {
		joined := ((uint64(four[3])<<bits|uint64(four[2]))<<bits|uint64(four[1]))<<bits | uint64(four[0])
		pending |= joined << filled
		if filled += 4 * bits; filled >= 32 {
			column[word*panelWidth] = uint32(pending)
			pending, filled, word = pending>>32, filled-32, word+1
		}
	}
}
