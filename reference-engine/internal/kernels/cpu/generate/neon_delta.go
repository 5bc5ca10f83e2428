package main

func (n *neon) deltaRoutines() {
	n.stepDelta(false)
	n.stepDelta(true)
}

func (n *neon) stepDelta(rounded bool) {
	const (
		state, sums, key, query, decay, nextKey, nextDecay, decayBytes, count general    = 0, 1, 2, 3, 4, 5, 6, 7, 8
		changes, outs, recalled, k, q, d, probe, s, spare, half               neonVector = 0, 8, 16, 24, 25, 26, 27, 28, 29, 30
		vectors                                                                          = deltaStrip / neonLanes
	)
	n.begin(deltaName(rounded), deltaSignature)
	for register, name := range []string{"state", "sums", "key", "query", "decay", "nextKey", "nextDecay", "decayBytes", "count"} {
		n.argument(general(register), name)
	}
	for i := range vectors {
		n.load(changes.plus(i), sums, changeOffset+i*neonVectorSize)
	}
	n.zero(outs, 2*vectors)
	n.bits(half, 0x7fff)
	broadcast := func(to neonVector, from general) { n.emit("VLD1R (%s), [%s.S4]", from, to) }
	n.countDown("next", count, 1, func() {
		broadcast(probe, nextKey)
		broadcast(spare, nextDecay)
		n.times(probe, probe, spare)
		broadcast(k, key)
		broadcast(q, query)
		broadcast(d, decay)
		for i := range vectors {
			n.load(s, state, i*neonVectorSize)
			n.times(s, s, d)
			n.extendChains(s, changes.plus(i), k, 0)
			if rounded {
				n.emit("VSHL $15, %s.S4, %s.S4", s, spare)
				n.emit("VUSRA $31, %s.S4, %s.S4", spare, s) // adds the lowest bit that is kept
				n.emit("VADD %s.S4, %s.S4, %s.S4", half, s, s)
				n.emit("VUSHR $16, %s.S4, %s.S4", s, s)
				n.emit("VSHL $16, %s.S4, %s.S4", s, s)
			}
			n.store(s, state, i*neonVectorSize)
			n.extendChains(outs.plus(i), s, q, 0)
			n.extendChains(recalled.plus(i), s, probe, 0)
		}
		n.advance(state, deltaRow)
		for _, pointer := range []general{key, query, nextKey} {
			n.advance(pointer, floatSize)
		}
		n.emit("ADD %s, %s", decayBytes, decay)
		n.emit("ADD %s, %s", decayBytes, nextDecay)
	})
	for i := range vectors {
		n.store(outs.plus(i), sums, outOffset+i*neonVectorSize)
		n.store(recalled.plus(i), sums, recalledOffset+i*neonVectorSize)
	}
	n.emit("RET")
}
