package main

import (
	"fmt"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// prefetchDistance is how many bytes ahead weights are fetched. A prefetch past the end of a matrix is harmless.
const prefetchDistance = 2048

// vectorsPerRow returns how many vectors hold one number for each output of a panel.
func (t target) vectorsPerRow() int { return panelWidth / t.lanes }

// header emits a routine that turns a tile's header into float32 scales and offsets.
func (t target) header(name string, parts int, nested bool) {
	t.begin(name, headerSignature)
	scales, header, groups := argument("scales"), argument("header"), argument("groups")
	vectors := parts * t.vectorsPerRow()
	loadHalves := func(index int) reg.VecVirtual {
		v := t.vector()
		build.VCVTPH2PS(at(header, 2*index*t.lanes), v)
		return v
	}

	read, groupBytes := loadHalves, 2*parts*panelWidth
	if nested {
		outer := make([]reg.VecVirtual, vectors)
		for index := range outer {
			outer[index] = loadHalves(index)
		}
		prefetch(header, groupBytes)
		advance(header, groupBytes)
		groupBytes = parts * panelWidth
		read = func(index int) reg.VecVirtual {
			v := t.vector()
			build.VPMOVSXBD(at(header, index*t.lanes), v)
			build.VCVTDQ2PS(v, v)
			build.VMULPS(outer[index], v, v)
			return v
		}
	}

	var negatedZero reg.VecVirtual
	if parts == 1 {
		negatedZero = t.floatArgument("negatedZero")
	}
	countDown("group", groups, 1, func() {
		prefetch(header, groupBytes)
		for index := range vectors {
			v := read(index)
			build.VMOVUPS(v, at(scales, index*t.vectorSize()))
			if parts == 1 {
				build.VMULPS(negatedZero, v, v)
				build.VMOVUPS(v, at(scales, panelRow+index*t.vectorSize()))
			}
		}
		advance(header, groupBytes)
		advance(scales, 2*panelRow)
	})
	end()
}

func prefetch(pointer reg.Register, bytes int) {
	for offset := 0; offset < bytes; offset += cacheLine {
		build.PREFETCHT0(at(pointer, prefetchDistance+offset))
	}
}

// A source emits the loop over a tile's groups, handing each vector of weights to a sink.
type source func(sink)

// sink consumes weights in order of input. Inputs count from the last call of advance, and vectors run on
// from one panel to the next.
type sink struct {
	panels  int
	take    func(input, index int, weights reg.VecVirtual)
	advance func(inputs int)
}

// tileReaders emits a widen and a dot routine for each kind of field.
func (t target) tileReaders() {
	emit := func(name string, from source) {
		t.widen(name, from)
		t.dot(name, dotSignature, 1, from)
		if t.wide() { // One panel is only two chains, each of which waits for its last step.
			t.dot("Four"+name, dotFourSignature, 4, from)
		}
		if t.wide() && (name == "F16" || name == "BF16") {
			t.dotFew(name, from)
		}
	}
	emit("F32", t.floats(4, func(row reg.Register, index int, to reg.VecVirtual) {
		build.VMOVUPS(at(row, index*t.vectorSize()), to)
	}))
	emit("F16", t.floats(2, func(row reg.Register, index int, to reg.VecVirtual) {
		build.VCVTPH2PS(at(row, index*t.vectorSize()/2), to)
	}))
	emit("BF16", t.floats(2, func(row reg.Register, index int, to reg.VecVirtual) {
		perStrip := stripWidth / t.lanes
		build.VMOVUPS(at(row, index%perStrip*t.vectorSize()), to)
		if index < perStrip {
			build.VPSLLD(operand.U8(16), to, to)
		} else {
			build.VANDPS(t.bits(0xffff0000), to, to)
		}
	}))
	for _, stream := range fieldStreams() {
		emit(fmt.Sprint(stream.bits), t.quantized(stream))
	}
}

func (t target) widen(name string, from source) {
	t.begin("widen"+name, widenSignature)
	dst := argument("dst")
	from(sink{
		panels: 1,
		take: func(input, index int, weights reg.VecVirtual) {
			build.VMOVUPS(weights, at(dst, widenedOffset(input, index*t.lanes)))
		},
		advance: func(inputs int) { advance(dst, inputs*stripRow) },
	})
	end()
}

func (t target) dot(name, signature string, panels int, from source) {
	t.begin("dot"+name, signature)
	inputs, chains := argument("x"), t.zeros(panels*t.vectorsPerRow())
	var x reg.VecVirtual
	from(sink{
		panels: panels,
		take: func(input, index int, weights reg.VecVirtual) {
			if index == 0 {
				x = t.broadcast(at(inputs, input*floatSize))
			}
			build.VFMADD231PS(weights, x, chains[index])
		},
		advance: func(count int) { advance(inputs, count*floatSize) },
	})
	t.addToSums(chains)
	end()
}

// addToSums adds each row of chains to a row of the sums.
func (t target) addToSums(chains []reg.VecVirtual) {
	for row, sums := range pointers("sums", len(chains)/t.vectorsPerRow()) {
		for index, chain := range chains[row*t.vectorsPerRow():][:t.vectorsPerRow()] {
			build.VADDPS(at(sums, index*t.vectorSize()), chain, chain)
			build.VMOVUPS(chain, at(sums, index*t.vectorSize()))
		}
	}
}

// pointers loads an argument, and more at multiples of its stride, which counts bytes.
func pointers(name string, count int) []reg.Register {
	all := []reg.Register{argument(name)}
	for len(all) < count {
		next := argument(name + "Stride")
		build.ADDQ(all[len(all)-1], next)
		all = append(all, next)
	}
	return all
}

// floats reads a type that has size bytes per weight and one input per group.
func (t target) floats(size int, read func(row reg.Register, index int, to reg.VecVirtual)) source {
	return func(to sink) {
		rows := pointers("fields", to.panels)
		countDown("input", argument("groups"), 1, func() {
			for panel, row := range rows {
				prefetch(row, size*panelWidth)
				for index := range t.vectorsPerRow() {
					weights := t.vector()
					read(row, index, weights)
					to.take(0, panel*t.vectorsPerRow()+index, weights)
				}
				advance(row, size*panelWidth)
			}
			to.advance(1)
		})
	}
}

// quantized reads a stream of fields, and gives scale×field + offset for each.
//
// Dealt fields that are not looked up are converted where they lie, which saves a shift each: they come out a power of two too large, and
// the scale is made as much smaller. That changes no bit. A word's top field would be taken for negative, so it is shifted.
func (t target) quantized(stream fieldStream) source {
	bits := stream.bits
	return func(to sink) {
		panels, table, perRow := pointers("fields", to.panels), argument("scales"), t.vectorsPerRow()
		lookUp := t.lookUp(bits)
		loadRow := func(offset int) (row []reg.VecVirtual) {
			for index := range to.panels * perRow {
				row = append(row, t.load(at(table, index/perRow*groupScalesBytes+offset+index%perRow*t.vectorSize())))
			}
			return row
		}
		countDown("group", argument("groups"), 1, func() {
			scales, offsets := loadRow(0), loadRow(panelRow)
			var mask reg.VecVirtual
			if lookUp == nil {
				mask = t.load(t.bits(1<<bits - 1))
			}
			lift := 0
			for input := range stream.groupLen {
				// A burst of prefetches would stall the arithmetic until memory had answered them.
				if read := input * bits * panelWidth / 8; read%cacheLine < bits*panelWidth/8 {
					for _, words := range panels {
						build.PREFETCHT0(at(words, prefetchDistance+read))
					}
				}
				start := stream.start(input)
				shift := start % 32
				inPlace := lookUp == nil && stream.dealt() && shift+bits < 32
				switch {
				case inPlace && shift > lift:
					mask, lift = t.load(t.bits((1<<bits-1)<<shift)), shift
					for _, scale := range scales {
						build.VMULPS(t.float(1/float32(int(1)<<bits)), scale, scale)
					}
				case !inPlace && lift > 0:
					scales, lift = loadRow(0), 0
				}
				for index := range scales {
					column, weights := at(panels[index/perRow], index%perRow*t.vectorSize()), t.vector()
					if inPlace {
						build.VANDPS(column.Offset(start/32*panelRow), mask, weights)
					} else {
						weights = t.field(column, start, bits, mask)
					}
					if lookUp != nil {
						lookUp(weights)
					} else {
						build.VCVTDQ2PS(weights, weights)
					}
					build.VFMADD213PS(offsets[index], scales[index], weights)
					to.take(input, index, weights)
				}
			}
			advance(table, 2*panelRow)
			for _, words := range panels {
				advance(words, stream.groupBytes())
			}
			to.advance(stream.groupLen)
		})
	}
}

// lookUp returns an emitter that turns the low bits of each lane into a float32, in one step where masking and
// converting take two. It is nil if two vectors cannot hold every value.
func (t target) lookUp(bits int) func(field reg.VecVirtual) {
	if !t.wide() || bits > 5 {
		return nil
	}
	lower := t.load(t.counting(0))
	if bits == 4 {
		return func(field reg.VecVirtual) { build.VPERMPS(lower, field, field) }
	}
	upper := t.load(t.counting(t.lanes))
	return func(field reg.VecVirtual) { build.VPERMI2PS(upper, lower, field) }
}

func (t target) shifted(shift func(...operand.Op), from operand.Mem, by int) reg.VecVirtual {
	if by == 0 {
		return t.load(from)
	}
	if !t.wide() { // Only AVX-512 shifts from memory.
		v := t.load(from)
		shift(operand.U8(by), v, v)
		return v
	}
	v := t.vector()
	shift(operand.U8(by), from, v)
	return v
}

// field extracts bits [start, start+bits) of each lane's stream. Without a mask, it leaves other bits above them.
func (t target) field(stream operand.Mem, start, bits int, mask reg.VecVirtual) reg.VecVirtual {
	word, shift := stream.Offset(start/32*panelRow), start%32
	field := t.shifted(build.VPSRLD, word, shift)
	if shift+bits > 32 {
		build.VORPS(t.shifted(build.VPSLLD, word.Offset(panelRow), 32-shift), field, field)
	}
	if shift+bits != 32 && mask != nil {
		build.VANDPS(mask, field, field)
	}
	return field
}
