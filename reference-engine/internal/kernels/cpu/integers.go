package cpu

import (
	"unsafe"

	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels"
	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels/stablemath"
	"github.com/inferdiff/inferdiff/reference-engine/internal/quant"
)

// Integer instructions add the products of a quad: the four bytes of a word. Inputs and weights alike are dealt to a
// group's quads in turn, which is how tiles of four and eight bits already hold them.
const quadLen = 4

// levelPanel has a tile's levels, laid out [quad][output][quadLen]. Whether they are signed is up to the routines.
type levelPanel [kernels.SumBlock * panelWidth]byte

// integerLayout describes a row of int8 inputs. Each group is its quads, followed by a groupTrailer.
type integerLayout struct {
	quant.Integers
	blockLen int // of inputs that share a scale: a group of 32, or kernels.SumBlock
	// zero makes the levels unsigned, for the instructions that need that. For a tuned type it gives the fields.
	zero  byte
	small bool // they then have at most five bits, or six in groups of 16
}

type groupTrailer struct {
	scale float32
	// correction starts the sum of products with levels that were made unsigned.
	correction int32
	// sum is that of the group's inputs, times the scale if that is the group's own.
	sum float32
	_   float32
}

var tunedEncodings = encodings()

func integerLayoutOf(weights *quant.Type) integerLayout {
	integers, _ := weights.Integers()
	l := integerLayout{Integers: integers, blockLen: 32, zero: 128}
	if weights.Activations() == quant.Int8Block256 {
		l.blockLen = kernels.SumBlock
	}
	if e := tunedEncodings[weights]; e != nil {
		l.zero, l.small = byte(e.zero), e.bits < 8
	}
	return l
}

func (l integerLayout) groupBytes() int { return l.GroupLen + int(unsafe.Sizeof(groupTrailer{})) }

func (l integerLayout) scalesGroups() bool { return l.blockLen == l.GroupLen }

func (l integerLayout) trailer(group []byte) *groupTrailer {
	return &view[groupTrailer](group[l.GroupLen:])[0]
}

// dealtTo returns the quad that holds an input, and its place there.
func dealtTo(input, groupLen int) (quad, place int) {
	quads := groupLen / quadLen
	return input/groupLen*quads + input%quads, input % groupLen / quads
}

// integerProduct is out = base + inputs × levels, for one block of inputs and one panel.
type integerProduct struct {
	integerLayout
	rows, groups    int
	inputs          []byte
	inputStride     int // in bytes
	levels          []byte
	scales, offsets strided // [groups][panelWidth], with one stride
	base, out       strided
	later           []byte // to fetch meanwhile
}

func (b *backend) linearIntegers(task *narrowTask, s *scratch) {
	m := task.weights
	p := &integerProduct{integerLayout: integerLayoutOf(m.weightType), rows: task.rows, inputStride: 4 * task.inputs.stride}
	for start := 0; start < m.columns; start += kernels.SumBlock {
		p.inputs = bytesOf(task.inputs.values)[start/p.GroupLen*p.groupBytes():]
		for panel := task.panels.from; panel < task.panels.to; panel++ {
			t := m.tile(panel, start)
			if m.tuned() {
				p.levels = b.routines.unpackLevels(&s.narrow.levels, t, &s.scales)
				scales := view[float32](bytesOf(s.scales[:]))
				p.scales, p.offsets = strided{scales, 2 * panelWidth}, strided{scales[panelWidth:], 2 * panelWidth}
			} else {
				rows := b.openForm(&s.form, m, t)
				b.routines.dealLevels(&s.narrow.levels, rows.bytes[:t.depth*panelWidth], p.GroupLen)
				p.levels, p.scales, p.offsets = s.narrow.levels[:], rows.scales, rows.offsets
			}
			p.groups, p.later = t.depth/p.GroupLen, task.later(panel, start)
			p.base, p.out = task.base(panel, start, s), task.sums.fromColumn(panel*panelWidth)
			b.routines.multiplyIntegers(p)
		}
	}
}

func (portable) toIntegers(dst []byte, src []float32, l integerLayout) {
	for ; len(src) > 0; src = src[l.blockLen:] {
		inverse, scale := int8Scales(src[:l.blockLen], l.blockLen)
		for start := 0; start < l.blockLen; start, dst = start+l.GroupLen, dst[l.groupBytes():] {
			var sum int32
			for input, x := range src[start:][:l.GroupLen] {
				code := int8(float32(x*inverse) + roundingBias - roundingBias)
				quad, place := dealtTo(input, l.GroupLen)
				dst[quad*quadLen+place], sum = byte(code), sum+int32(code)
			}
			trailer := groupTrailer{scale: scale, correction: -int32(l.zero) * sum, sum: float32(sum)}
			if l.scalesGroups() {
				trailer.sum *= scale
			}
			*l.trailer(dst) = trailer
		}
	}
}

func (portable) unpackLevels(room *levelPanel, t tile, scales *groupScales) []byte {
	t.readHeader(scales)
	for input := range t.depth {
		quad, place := dealtTo(input, t.groupLen())
		start := t.fieldStart(input)
		words, shift := view[uint32](t.fieldBytes())[start/32*panelWidth:], start%32
		for output := range panelWidth {
			field := words[output] >> shift
			if shift+t.bits > 32 {
				field |= words[panelWidth+output] << (32 - shift)
			}
			room[(quad*panelWidth+output)*quadLen+place] = byte(field&(1<<t.bits-1)) - byte(t.zero)
		}
	}
	return room[:]
}

func (portable) dealLevels(dst *levelPanel, rows []byte, groupLen int) {
	for input := range len(rows) / panelWidth {
		quad, place := dealtTo(input, groupLen)
		for output, level := range rows[input*panelWidth:][:panelWidth] {
			dst[(quad*panelWidth+output)*quadLen+place] = level
		}
	}
}

func (portable) multiplyIntegers(p *integerProduct) {
	levels, quads := view[[panelWidth][quadLen]int8](p.levels), p.GroupLen/quadLen
	for row := range p.rows {
		var chains [panelWidth]float32
		var trailer *groupTrailer
		for group := range p.groups {
			inputs := p.inputs[row*p.inputStride+group*p.groupBytes():]
			var sums [panelWidth]int32
			for quad, x := range view[[quadLen]int8](inputs)[:quads] {
				for output, w := range &levels[group*quads+quad] {
					sums[output] += int32(x[0])*int32(w[0]) + int32(x[1])*int32(w[1]) + int32(x[2])*int32(w[2]) + int32(x[3])*int32(w[3])
				}
			}
			trailer = p.trailer(inputs)
			for output, scale := range p.scales.values[group*p.scales.stride:][:panelWidth] {
				if p.scalesGroups() {
					scale *= trailer.scale
				}
				chains[output] = stablemath.FMA(float32(sums[output]), scale, chains[output])
			}
			if p.Offsets {
				stablemath.AddProducts(chains[:], trailer.sum, p.offsets.values[group*p.offsets.stride:])
			}
		}
		base, out := p.base.values[row*p.base.stride:], p.out.values[row*p.out.stride:]
		for output, chain := range &chains {
			if p.scalesGroups() {
				out[output] = base[output] + chain
			} else {
				out[output] = stablemath.FMA(chain, trailer.scale, base[output])
			}
		}
	}
}

func bytesOf[T any](values []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), len(values)*int(unsafe.Sizeof(values[0])))
}
