package cpu

import (
	"fmt"
	"math"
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
			if m.weightType == quant.BF16 && rows == panelWidth && m.columns%4 == 0 {
				packBF16(t, stored[from:], rowBytes)
				continue
			}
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
	for ; len(fields) > 0; fields = fields[32:] {
		group := (*[4]uint64)(view[uint64](fields))
		a, b, c, d := group[0], group[1], group[2], group[3]
		if bits == 4 {
			a, b, c, d = a|a>>28, b|b>>28, c|c>>28, d|d>>28
		}
		// Byte i of a, b, c and d makes word i, so each half of them is a square of bytes to transpose.
		const bytes, pairs = 0x00ff00ff00ff00ff, 0x0000ffff0000ffff
		a, b, c, d = a&bytes|b&bytes<<8, a>>8&bytes|b&^bytes, c&bytes|d&bytes<<8, c>>8&bytes|d&^bytes
		a, b, c, d = a&pairs|c&pairs<<16, b&pairs|d&pairs<<16, a>>16&pairs|c&^pairs, b>>16&pairs|d&^pairs
		column[3*panelWidth], column[2*panelWidth], column[panelWidth], column[0] = uint32(d), uint32(c), uint32(b), uint32(a)
		if bits == 8 {
			column[7*panelWidth], column[6*panelWidth], column[5*panelWidth], column[4*panelWidth] = uint32(d>>32), uint32(c>>32), uint32(b>>32), uint32(a>>32)
		}
		column = column[min(bits*panelWidth, len(column)):]
	}
}

// packBF16 stores a whole panel's weights in t, four inputs of the two outputs that share a word at a time.
func packBF16(t tile, stored []byte, rowBytes int) {
	for output := range stripWidth {
		low, high := view[uint64](stored[output*rowBytes:][:2*t.depth]), view[uint64](stored[(stripWidth+output)*rowBytes:][:2*t.depth])
		rows := view[[4][stripWidth]uint32](t.bytes)[:len(low)]
		for i := range rows {
			const pairs = 0x0000ffff0000ffff
			even, odd, to := low[i]&pairs|high[i]&pairs<<16, low[i]>>16&pairs|high[i]&^pairs, &rows[i]
			to[0][output], to[1][output], to[2][output], to[3][output] = uint32(even), uint32(odd), uint32(even>>32), uint32(odd>>32)
		}
	}
}

// packFields writes fields of five or six bits down a column of words, as a bit stream.
func packFields(column []uint32, fields []uint8, bits uint) {
	var pending uint64
	var filled, word uint
	bits &= 7
	for _, run := range view[uint64](fields) {
		// Closing the gaps leaves room for what is pending, with either width.
		const bytes, pairs = 0x00ff00ff00ff00ff, 0x0000ffff0000ffff
		run = run&bytes | run>>8&bytes<<bits
		run = run&pairs | run>>16&pairs<<(2*bits)
		pending |= (run&math.MaxUint32 | run>>32<<(4*bits)) << (filled & 31)
		for filled += 8 * bits; filled >= 32; filled -= 32 {
			column[word*panelWidth] = uint32(pending)
			pending, word = pending>>32, word+1
		}
	}
}
