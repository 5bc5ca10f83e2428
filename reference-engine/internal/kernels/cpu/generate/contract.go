package main

// The layout that the cpu package uses.
const (
	panelWidth       = 32
	stripWidth       = 16
	sumBlock         = 256
	sumLanes         = 16 // of a lane sum, whatever the width of a vector
	floatSize        = 4
	cacheLine        = 64
	stripRow         = stripWidth * floatSize
	panelRow         = panelWidth * floatSize
	groupScalesBytes = sumBlock / 16 * 2 * panelRow
)

// The routines that the cpu package's vector type calls.
const (
	multiplySignature = "func(left *float32, leftStride int, panel, upcoming *float32, panelStride int, " +
		"base *float32, baseStride int, out *float32, outStride, depth, tiles int, later *byte, laterStep int)"
	headerSignature  = "func(scales *float32, header *byte, groups int, negatedZero float32)"
	widenSignature   = "func(dst *float32, fields *byte, scales *float32, groups int)"
	dotSignature     = "func(sums, x *float32, fields *byte, scales *float32, groups int)"
	dotFourSignature = "func(sums, x *float32, fields *byte, scales *float32, groups, sumsStride, fieldsStride int)"
	weighSignature   = "func(scores *float32, count int, scale float32) (exponent, sum float32)"
	mergeSignature   = "func(total, part *float32, count int, totalFactor, partFactor float32)"
	gateSignature    = "func(gate, up *float32, count int)"
	squaresSignature = "func(values *float32, count int) (sum float32)"
	rescaleSignature = "func(out, in, weights *float32, count int, scale float32)"
	rotateSignature  = "func(first, second, cosines, sines *float32, count int)"

	expandSignature      = "func(dst, planes, levels *byte, runs int)"
	scaledRowsParameters = "numbers *byte, groups, groupLen int, scales *float32, scaleBytes int, offsets *float32, offsetBytes int"
	widenRowsSignature   = "func(dst *float32, rowBytes, stripBytes int, " + scaledRowsParameters + ")"
	dotRowsSignature     = "func(sums, x *float32, " + scaledRowsParameters + ")"
)

// The constants of the cpu package's exp2.
const (
	exp2Bias    = 0x1.8p23 + 127
	exp2Cutoff  = -64
	exp2Highest = 0x1.5bba14p-10
)

// exp2Coefficients returns those that follow exp2Highest.
func exp2Coefficients() []float32 {
	return []float32{0x1.3cea88p-7, 0x1.c6b752p-5, 0x1.ebf9bcp-3, 0x1.62e42ap-1, 1}
}

// eachHeader visits the kinds of header, which have 1 or 2 parts per group.
func eachHeader(visit func(name string, parts int, nested bool)) {
	visit("readScales", 1, false)
	visit("readScalesOffsets", 2, false)
	visit("readNestedScales", 1, true)
	visit("readNestedScalesOffsets", 2, true)
}

// fieldStream describes a kind of quantized field.
type fieldStream struct{ bits, groupLen int }

func fieldStreams() []fieldStream { return []fieldStream{{4, 32}, {5, 32}, {6, 16}, {8, 32}} }

// dealt reports whether a group's fields are dealt to its words in turn, rather than filling one word after another.
func (f fieldStream) dealt() bool { return 32%f.bits == 0 }

// start returns the first bit of an input's field, within its group.
func (f fieldStream) start(input int) int {
	if words := f.groupLen * f.bits / 32; f.dealt() {
		return input%words*32 + input/words*f.bits
	}
	return input * f.bits
}

// groupBytes returns the size of one group of every output's stream.
func (f fieldStream) groupBytes() int { return f.groupLen * f.bits / 32 * panelRow }

// widenedOffset returns where widen puts a weight, in bytes.
func widenedOffset(input, output int) int {
	return (output/stripWidth*sumBlock+input)*stripRow + output%stripWidth*floatSize
}

// number is a format of quant.Number.
type number struct {
	name string
	size int
}

func numbers() []number {
	return []number{{"Uint8", 1}, {"Int8", 1}, {"Float8", 1}, {"Float16", 2}, {"BFloat16", 2}, {"Float32", 4}}
}

// An E4M3 byte, extended by its sign to 16 bits, then shifted and masked, is a float16 that is too small by a factor.
const (
	float8Shift  = 7
	float8Mask   = 0xbfffbfff
	float8Factor = 256
)

// The planes of a formTile.
const (
	runLen        = 8
	mostPlaneBits = 6
	tableBits     = 4 // Codes up to this wide are looked up.
)

// piece is the bits of a code that one plane has.
type piece struct {
	row, rise int    // where in the run they are, and how far they must be shifted up
	mask      uint32 // where in each byte they then are
}

func piecesOf(bits, input int) (pieces []piece) {
	below := 0
	for _, width := range []int{4, 2, 1} {
		if bits&width != 0 {
			pieces = append(pieces, piece{below + input%width, below - (input - input%width), (1<<width - 1) << below * 0x01010101})
			below += width
		}
	}
	return pieces
}
