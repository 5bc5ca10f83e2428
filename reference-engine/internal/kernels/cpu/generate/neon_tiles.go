package main

import "fmt"

// header emits a routine that turns a tile's header into float32 scales and offsets.
func (n *neon) header(name string, parts int, nested bool) {
	const (
		scales, header, groups    general    = 0, 1, 2
		value, negatedZero, outer neonVector = 0, 1, 16
	)
	n.begin(name, headerSignature)
	n.argument(scales, "scales")
	n.argument(header, "header")
	n.argument(groups, "groups")
	n.floatArgument(negatedZero, "negatedZero")
	groupBytes := 2 * parts * panelWidth
	if nested {
		for index := range parts * neonRow {
			n.loadHalves(outer.plus(index), header, 2*index*neonLanes)
		}
		n.advance(header, groupBytes)
		groupBytes = parts * panelWidth
	}
	n.countDown("group", groups, 1, func() {
		n.prefetch(header, prefetchDistance, groupBytes)
		for index := range parts * neonRow {
			if nested {
				n.loadInt8s(value, header, index*neonLanes)
				n.times(value, outer.plus(index), value)
			} else {
				n.loadHalves(value, header, 2*index*neonLanes)
			}
			n.store(value, scales, index*neonVectorSize)
			if parts == 1 {
				n.times(value, value, negatedZero)
				n.store(value, scales, panelRow+index*neonVectorSize)
			}
		}
		n.advance(header, groupBytes)
		n.advance(scales, 2*panelRow)
	})
	n.emit("RET")
}

// A neonSource emits the loop over a tile's groups, handing each vector of weights to a sink. It may use the general
// registers from 2 on, and the vectors from tileWeights on.
type neonSource func(neonSink)

// neonSink consumes tileWeights, in order of input. Inputs count from the last call of advance.
type neonSink struct {
	take    func(input, index int)
	advance func(inputs int)
}

const tileWeights neonVector = neonRow + 1

// tileReaders emits a widen and a dot routine for each kind of field.
func (n *neon) tileReaders() {
	emit := func(name string, from neonSource) {
		n.widen(name, from)
		n.dot(name, dotSignature, from)
	}
	emit("F32", n.floats(4, func(row general, index int) { n.load(tileWeights, row, index*neonVectorSize) }))
	emit("F16", n.floats(2, func(row general, index int) { n.loadHalves(tileWeights, row, index*neonVectorSize/2) }))
	emit("BF16", n.floats(2, func(row general, index int) {
		const perStrip, words = stripWidth / neonLanes, tileWeights + 1
		if pairs := words.plus(index % perStrip); index < perStrip {
			n.load(pairs, row, index*neonVectorSize)
			n.emit("VSHL $16, %s.S4, %s.S4", pairs, tileWeights)
		} else {
			n.emit("VUSHR $16, %s.S4, %s.S4", pairs, tileWeights)
			n.emit("VSHL $16, %s.S4, %s.S4", tileWeights, tileWeights)
		}
	}))
	for _, stream := range fieldStreams() {
		emit(fmt.Sprint(stream.bits), n.quantized(stream))
	}
}

func (n *neon) widen(name string, from neonSource) {
	const dst general = 0
	n.begin("widen"+name, widenSignature)
	n.argument(dst, "dst")
	from(neonSink{
		take:    func(input, index int) { n.store(tileWeights, dst, widenedOffset(input, index*neonLanes)) },
		advance: func(inputs int) { n.advance(dst, inputs*stripRow) },
	})
	n.emit("RET")
}

func (n *neon) dot(name, signature string, from neonSource) {
	const (
		sums, inputs general    = 0, 1
		chains, x    neonVector = 0, neonRow
	)
	n.begin("dot"+name, signature)
	n.argument(sums, "sums")
	n.argument(inputs, "x")
	n.zero(chains, neonRow)
	from(neonSink{
		take: func(input, index int) {
			if index == 0 {
				n.loadOne(x, inputs, input*floatSize)
			}
			n.extendChains(chains.plus(index), tileWeights, x, 0)
		},
		advance: func(count int) { n.advance(inputs, count*floatSize) },
	})
	for index := range neonRow {
		n.addAndStore(chains.plus(index), x, sums, sums, index*neonVectorSize)
	}
	n.emit("RET")
}

// floats reads a type that has size bytes per weight and one input per group.
func (n *neon) floats(size int, read func(row general, index int)) neonSource {
	const row, groups general = 2, 3
	return func(to neonSink) {
		n.argument(row, "fields")
		n.argument(groups, "groups")
		n.countDown("input", groups, 1, func() {
			n.prefetch(row, prefetchDistance, size*panelWidth)
			for index := range neonRow {
				read(row, index)
				to.take(0, index)
			}
			n.advance(row, size*panelWidth)
			to.advance(1)
		})
	}
}

// quantized reads a stream of fields, and gives scale×field + offset for each.
func (n *neon) quantized(stream fieldStream) neonSource {
	const (
		words, groups, table general    = 2, 3, 4
		field, rest, mask               = tileWeights + 1, tileWeights + 2, tileWeights + 3
		scales, offsets      neonVector = 16, 16 + neonRow
	)
	extract := func(input, index int) {
		start := stream.start(input)
		word, shift := start/32*panelRow+index*neonVectorSize, start%32
		n.load(field, words, word)
		if shift > 0 {
			n.emit("VUSHR $%d, %s.S4, %s.S4", shift, field, field)
		}
		if shift+stream.bits > 32 {
			n.load(rest, words, word+panelRow)
			n.emit("VSLI $%d, %s.S4, %s.S4", 32-shift, rest, field)
		}
		if shift+stream.bits != 32 {
			n.emit("VAND %s.B16, %s.B16, %s.B16", mask, field, field)
		}
	}
	return func(to neonSink) {
		n.argument(words, "fields")
		n.argument(groups, "groups")
		n.argument(table, "scales")
		n.bits(mask, 1<<stream.bits-1)
		n.countDown("group", groups, 1, func() {
			for index := range neonRow {
				n.load(scales.plus(index), table, index*neonVectorSize)
				n.load(offsets.plus(index), table, panelRow+index*neonVectorSize)
			}
			n.advance(table, 2*panelRow)
			n.prefetch(words, prefetchDistance, stream.groupBytes())
			for input := range stream.groupLen {
				for index := range neonRow {
					extract(input, index)
					n.fromInteger(field, field)
					n.fma(tileWeights, scales.plus(index), field, offsets.plus(index))
					to.take(input, index)
				}
			}
			n.advance(words, stream.groupBytes())
			to.advance(stream.groupLen)
		})
	}
}
