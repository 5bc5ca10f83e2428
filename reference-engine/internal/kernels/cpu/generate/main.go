// Command generate writes the cpu package's assembly. Run it with `go generate` in that package.
//
// Each x86 routine is described once, for vectors of any width, and emitted for AVX2 and for AVX-512. The neon files
// describe the same routines for arm64. The cpu package's portable type says what each must compute. This is a module
// of its own so that the engine does not depend on avo.
package main

import (
	"flag"
	"fmt"
	"log"
	"math"

	"github.com/mmcloughlin/avo/attr"
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/gotypes"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// target emits routines for one x86 instruction set.
type target struct {
	name      string
	lanes     int
	constants map[uint32]operand.Mem
}

func main() {
	neonPath := flag.String("neon", "routines_arm64", "where to write the arm64 files, without .s or .go")
	flag.Parse()
	if *narrow {
		writeNarrow(*neonPath)
		return
	}
	if err := writeNEON(*neonPath); err != nil {
		log.Fatal(err)
	}

	constants := map[uint32]operand.Mem{}
	avx2, avx512 := target{"AVX2", 8, constants}, target{"AVX512", 16, constants}

	// The largest tile fills the registers, and the others take the rows that it leaves over.
	avx2.multiply(6, 1)
	avx2.multiply(4, 1)
	avx2.multiply(2, 2)
	avx2.multiply(1, 2)
	for rows := 12; rows > 0; rows-- {
		avx512.multiply(rows, 2)
	}
	for bits := 1; bits <= mostPlaneBits; bits++ {
		avx2.expand(bits)
	}
	avx2.transpose()
	avx512.columnRoutines() // With AVX2's registers they are no faster than rows.
	for _, t := range []target{avx2, avx512} {
		eachHeader(t.header)
		t.tileReaders()
		t.rowReaders()
		t.weigh()
		t.merge()
		t.gate()
		t.sumSquares()
		t.rescale()
		t.rotate()
		t.deltaRoutines()
		t.largest()
		t.sumTerms()
	}
	build.Generate()
}

func (t target) begin(name, signature string) {
	build.TEXT(name+t.name, attr.NOSPLIT, signature)
	build.Pragma("noescape")
}

func end() {
	build.VZEROUPPER()
	build.RET()
}

func (t target) wide() bool { return t.lanes == 16 }

func (t target) vectorSize() int { return t.lanes * floatSize }

func (t target) vector() reg.VecVirtual {
	if t.wide() {
		return build.ZMM()
	}
	return build.YMM()
}

func (t target) zeros(count int) []reg.VecVirtual {
	vectors := make([]reg.VecVirtual, count)
	for i := range vectors {
		vectors[i] = t.vector()
		build.VXORPS(vectors[i], vectors[i], vectors[i])
	}
	return vectors
}

func (t target) load(from operand.Mem) reg.VecVirtual {
	v := t.vector()
	build.VMOVUPS(from, v)
	return v
}

func (t target) broadcast(from operand.Op) reg.VecVirtual {
	v := t.vector()
	build.VBROADCASTSS(from, v)
	return v
}

// bits returns memory that holds the pattern in every lane.
func (t target) bits(pattern uint32) operand.Mem {
	if _, known := t.constants[pattern]; !known {
		t.constants[pattern] = build.GLOBL(fmt.Sprintf("lanes%08x", pattern), attr.RODATA|attr.NOPTR)
		for offset := 0; offset < cacheLine; offset += 8 {
			build.DATA(offset, operand.U64(uint64(pattern)<<32|uint64(pattern)))
		}
	}
	return t.constants[pattern]
}

// counting returns memory that holds a float32 for each lane, from first on.
func (t target) counting(first int) operand.Mem {
	key := 0x7fa00000 + uint32(first) // a signalling NaN, which no routine uses as a pattern
	if _, known := t.constants[key]; !known {
		t.constants[key] = build.GLOBL(fmt.Sprint("countingFrom", first), attr.RODATA|attr.NOPTR)
		for lane := range t.lanes {
			build.DATA(lane*floatSize, operand.F32(first+lane))
		}
	}
	return t.constants[key]
}

func (t target) float(value float32) operand.Mem { return t.bits(math.Float32bits(value)) }

// argument loads a pointer or an integer.
func argument(name string) reg.Register { return build.Load(build.Param(name), build.GP64()) }

// floatArgument loads a float32 into every lane.
func (t target) floatArgument(name string) reg.VecVirtual {
	return t.broadcast(address(build.Param(name)))
}

// address locates an argument or a result on the stack.
func address(value gotypes.Component) operand.Mem {
	location, err := value.Resolve()
	if err != nil {
		panic(err)
	}
	return location.Addr
}

func at(base reg.Register, offset int) operand.Mem { return operand.Mem{Base: base, Disp: offset} }

func advance(pointer reg.Register, bytes int) { build.ADDQ(operand.U32(bytes), pointer) }

// countDown emits body in a loop that takes step from a positive counter until none is left.
func countDown(label string, counter reg.Register, step int, body func()) {
	build.Label(label)
	body()
	build.SUBQ(operand.U8(step), counter)
	build.JG(operand.LabelRef(label))
}
