package cpu

import (
	"math"
	"slices"

	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels"
)

func (b *backend) Pool(out, bias kernels.Buffer, keyLayer, gateLayer int, spans []kernels.Span) {
	first := 0
	for _, span := range spans {
		means := own(out.Rows(first, first+span.Rows))
		b.eachRow(means, func(row int) {
			clear(means.row(row))
			if end := span.PositionOf(row) + 1; end%bias.Len() == 0 {
				poolKeys(means.row(row), own(bias), historyOf(span, row), keyLayer, gateLayer, end-bias.Len())
			}
		})
		first += span.Rows
	}
}

// poolKeys turns zeros into the mean of the pool that begins at start.
func poolKeys(mean []float32, bias *buffer, seen history, keyLayer, gateLayer, start int) {
	largest, sums := slices.Repeat([]float32{float32(math.Inf(-1))}, len(mean)), make([]float32, len(mean))
	for member := range bias.rows {
		for i, gate := range seen.key(gateLayer, start+member) {
			largest[i] = max(largest[i], gate+bias.row(member)[i])
		}
	}
	for member := range bias.rows {
		key := seen.key(keyLayer, start+member)
		for i, gate := range seen.key(gateLayer, start+member) {
			weight := exp2(float32((gate + bias.row(member)[i] - largest[i]) * math.Log2E))
			sums[i] += weight
			mean[i] += float32(weight * key[i])
		}
	}
	for i, sum := range sums {
		mean[i] /= sum
	}
}

func (b *backend) Select(queries, weights kernels.Buffer, layer int, spans []kernels.Span) {
	first := 0
	for _, span := range spans {
		spanQueries, spanWeights := own(queries.Rows(first, first+span.Rows)), own(weights.Rows(first, first+span.Rows))
		poolLen := span.Selection.PoolLen
		b.run(span.Rows*queries.Width()*((span.Position+span.Rows)/poolLen), span.Rows, func(row, thread int) {
			if span.Skipped(row) == 0 {
				return
			}
			seen, scores := historyOf(span, row), make([]float32, (span.PositionOf(row)+1)/poolLen)
			key := func(pool int) []float32 { return seen.key(layer, (pool+1)*poolLen-1) }
			b.scorePools(&b.scratch[thread], scores, spanQueries.row(row), spanWeights.row(row), key)
			chooseBest(own(span.Selection.Pools).row(row), scores)
		})
		first += span.Rows
	}
}

// scorePools adds to each pool's score. The heads are the outputs of a product, so that keys need no transposing.
func (b *backend) scorePools(thread *scratch, scores, queries, weights []float32, key func(pool int) []float32) {
	s, size := &thread.attention, len(queries)/len(weights)
	heads, keys, products := headPage{s.queries[:], size}, s.path[:], s.weights[:]
	for firstHead := 0; firstHead < len(weights); firstHead += panelWidth {
		panelWeights := weights[firstHead:min(firstHead+panelWidth, len(weights))]
		for head := range panelWeights {
			heads.storeKey(head, queries[(firstHead+head)*size:][:size])
		}
		for first := 0; first < len(scores); first += gatheredRows {
			count := min(gatheredRows, len(scores)-first)
			for i := range count {
				copy(keys[i*size:], key(first+i))
			}
			b.routines.multiply(product{
				rows: count, depth: size, left: strided{keys, size}, panel: heads.keys(0),
				base: strided{thread.zeros[:], 0}, out: strided{products, panelWidth},
			})
			for i := range count {
				score := scores[first+i]
				for head, c := range products[i*panelWidth:][:len(panelWeights)] {
					score += float32(panelWeights[head] * positivePart(c))
				}
				scores[first+i] = score
			}
		}
	}
}

// positivePart has no branch, which would be mispredicted half of the time.
func positivePart(x float32) float32 {
	bits := int32(math.Float32bits(x))
	return math.Float32frombits(uint32(bits &^ (bits >> 31)))
}

// chooseBest fills chosen with the indices of the best scores, in rising order.
func chooseBest(chosen, scores []float32) {
	// Ranks order the scores as integers, and no two are equal.
	ranks := make([]uint64, len(scores))
	for index, score := range scores {
		bits := math.Float32bits(score)
		flipped := uint32(int32(bits)>>31) | signBit // every bit of a negative number, and the sign of any other
		ranks[index] = uint64(bits^flipped)<<32 | uint64(^uint32(index))
	}
	// Find, from its highest bit down, a threshold that just enough ranks reach.
	var threshold uint64
	for bit, reached := uint64(1)<<63, len(ranks); reached > len(chosen); bit >>= 1 {
		count := 0
		for _, rank := range ranks {
			if rank >= threshold|bit {
				count++
			}
		}
		if count >= len(chosen) {
			threshold, reached = threshold|bit, count
		}
	}
	chosen = chosen[:0]
	for index, rank := range ranks {
		if rank >= threshold {
			chosen = append(chosen, float32(index))
		}
	}
}

func (b *backend) Standardize(x, weight, bias kernels.Buffer, epsilon float32) {
	rows, weights, biases := own(x), own(weight).row(0), own(bias).row(0)
	b.eachRow(rows, func(row int) {
		var sum, squares float32
		values := rows.row(row)
		for _, value := range values {
			sum += value
		}
		mean := sum / float32(len(values))
		for _, value := range values {
			squares += float32((value - mean) * (value - mean))
		}
		scale := 1 / float32(math.Sqrt(float64(squares/float32(len(values))+epsilon)))
		for i, value := range values {
			values[i] = float32((value-mean)*scale*weights[i]) + biases[i]
		}
	})
}
