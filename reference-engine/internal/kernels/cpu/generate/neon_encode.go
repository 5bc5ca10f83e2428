package main

import "fmt"

// opcode is an instruction that Go's assembler lacks, as it does most of NEON's floating point. Such a one is emitted
// as a word, beside its text in Arm's syntax.
type opcode struct {
	bits uint32 // with every register 0
	text string
}

func (n *neon) encode(op opcode, registers ...neonVector) {
	word, operands := op.bits, []any{}
	for position, register := range registers {
		word |= uint32(register) << [...]int{0, 5, 16}[position]
		operands = append(operands, register)
	}
	n.emit("WORD $%#08x // %s", word, fmt.Sprintf(op.text, operands...))
}

func (n *neon) binary(bits uint32, mnemonic string, to, a, b neonVector) {
	n.encode(opcode{bits, mnemonic + " v%d.4s, v%d.4s, v%d.4s"}, to, a, b)
}

func (n *neon) unary(bits uint32, mnemonic string, to, from neonVector) {
	n.encode(opcode{bits, mnemonic + " v%d.4s, v%d.4s"}, to, from)
}

func (n *neon) add(to, a, b neonVector)      { n.binary(0x4e20d400, "fadd", to, a, b) }
func (n *neon) subtract(to, a, b neonVector) { n.binary(0x4ea0d400, "fsub", to, a, b) }
func (n *neon) times(to, a, b neonVector)    { n.binary(0x6e20dc00, "fmul", to, a, b) }
func (n *neon) divide(to, a, b neonVector)   { n.binary(0x6e20fc00, "fdiv", to, a, b) }
func (n *neon) larger(to, a, b neonVector)   { n.binary(0x4e20f400, "fmax", to, a, b) }

func (n *neon) negate(to, from neonVector)      { n.unary(0x6ea0f800, "fneg", to, from) }
func (n *neon) roundToEven(to, from neonVector) { n.unary(0x4e218800, "frintn", to, from) }
func (n *neon) fromInteger(to, from neonVector) { n.unary(0x4e21d800, "scvtf", to, from) }

// zeroWhereBelow clears the lanes of value in which x < limit, and overwrites x.
func (n *neon) zeroWhereBelow(value, x, limit neonVector) {
	n.binary(0x6ea0e400, "fcmgt", x, limit, x)
	n.encode(opcode{0x4e601c00, "bic v%d.16b, v%d.16b, v%d.16b"}, value, value, x)
}

// fma sets to, which is neither a nor b, to a×b + c.
func (n *neon) fma(to, a, b, c neonVector) {
	n.emit("VMOV %s.B16, %s.B16", c, to)
	n.emit("VFMLA %s.S4, %s.S4, %s.S4", a, b, to)
}

// extendChains adds weights × one lane of x to chains, rounding once.
func (n *neon) extendChains(chains, weights, x neonVector, lane int) {
	bits := 0x4f801000 | uint32(lane&1)<<21 | uint32(lane>>1)<<11
	n.encode(opcode{bits, fmt.Sprintf("fmla v%%d.4s, v%%d.4s, v%%d.s[%d]", lane)}, chains, weights, x)
}

// loadHalves widens four float16 values.
func (n *neon) loadHalves(to neonVector, base general, offset int) {
	n.emit("FMOVD %d(%s), F%d", offset, base, to)
	n.fromHalves(to)
}

func (n *neon) fromHalves(v neonVector) { n.encode(opcode{0x0e217800, "fcvtl v%d.4s, v%d.4h"}, v, v) }

func (n *neon) extendBytes(v neonVector) { n.encode(opcode{0x0f08a400, "sxtl v%d.8h, v%d.8b"}, v, v) }

// loadInt8s turns four int8 values into float32.
func (n *neon) loadInt8s(to neonVector, base general, offset int) {
	n.loadOne(to, base, offset)
	n.extendBytes(to)
	n.encode(opcode{0x0f10a400, "sxtl v%d.4s, v%d.4h"}, to, to)
	n.fromInteger(to, to)
}
