package main

import (
	"flag"
	"fmt"
	"log"
	"slices"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
)

var narrow = flag.Bool("narrow", false, "write the controls' routines, in place of the others")

// The routines that the cpu package's narrowVector type calls.
const (
	roundSignature    = "func(dst, src *float32, count int)"
	quantizeSignature = "func(dst *byte, src *float32, blocks, zero int)"
	unpackSignature   = "func(dst, src *byte, groups, addend int)"
	integersSignature = "func(inputs *byte, inputStride int, levels *byte, scales, offsets *float32, scaleStride int, " +
		"base *float32, baseStride int, out *float32, outStride, groups, tiles int, later *byte, laterStep int)"
)

// The layout of int8 inputs.
const (
	quadLen = 4
	// Where a group's trailer has its numbers.
	trailerScale, trailerCorrection, trailerSum, trailerSize = 0, 4, 8, 16
	// A block whose largest magnitude is below this becomes zeros.
	leastLargest = 0x1p-120
)

type integerLayout struct{ groupLen, blockLen int }

func integerLayouts() []integerLayout {
	return []integerLayout{{32, 32}, {32, sumBlock}, {16, sumBlock}}
}

func (l integerLayout) String() string { return fmt.Sprintf("%dIn%d", l.groupLen, l.blockLen) }

func (l integerLayout) scalesGroups() bool { return l.groupLen == l.blockLen }

func (l integerLayout) groupBytes() int { return l.groupLen + trailerSize }

// quadPiece is the bits that a quad takes from one word of a stream of fields.
type quadPiece struct {
	word, rise int    // which, and how far it must be shifted up
	mask       uint32 // where the bits then are
}

// piecesOfQuad says how to gather a quad of a group. Fields that move together share a piece.
func (f fieldStream) piecesOfQuad(quad int) (pieces []quadPiece) {
	for place := range quadLen {
		for bit := range f.bits {
			from, to := f.start(quad+place*f.groupLen/quadLen)+bit, 8*place+bit
			word, rise := from/32, to-from%32
			if known := slices.IndexFunc(pieces, func(p quadPiece) bool { return p.word == word && p.rise == rise }); known >= 0 {
				pieces[known].mask |= 1 << to
			} else {
				pieces = append(pieces, quadPiece{word, rise, 1 << to})
			}
		}
	}
	return pieces
}

func writeNarrow(neonPath string) {
	n := newNEON()
	n.roundFloats()
	constants := map[uint32]operand.Mem{}
	avx2, avx512 := target{"AVX2", 8, constants}, target{"AVX512", 16, constants}
	shuffles := newQuadShuffles()
	for _, l := range integerLayouts() {
		avx2.quantize(l, shuffles)
		for _, rows := range []int{6, 2, 1} {
			avx2.multiplyIntegers("multiply", l, rows, 1, (*integerTile).sumSigned)
			avx512.multiplyIntegers("multiply", l, rows, 2, (*integerTile).sumUnsigned)
		}
		for _, rows := range []int{3, 1} {
			avx2.multiplyIntegers("multiplySmall", l, rows, 2, (*integerTile).sumSmall)
		}
		n.quantize(l)
		n.multiplyIntegers(l, 3)
		n.multiplyIntegers(l, 1)
	}
	for _, stream := range fieldStreams() {
		avx2.unpack(stream)
		avx512.unpack(stream)
		n.unpack(stream)
	}
	for _, groupLen := range []int{16, 32} {
		avx2.deal(groupLen)
		avx512.deal(groupLen)
		n.deal(groupLen)
	}
	avx2.roundFloats()
	avx512.roundFloats()
	avx512.pairRoutines()
	if err := n.write(neonPath); err != nil {
		log.Fatal(err)
	}
	build.Generate()
}
