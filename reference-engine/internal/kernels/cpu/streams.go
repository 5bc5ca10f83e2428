package cpu

import (
	"slices"

	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels"
)

func (b *backend) Sinkhorn(mix, scales, bases kernels.Buffer, n, rounds int, epsilon float32) {
	scale, base := own(scales).row(0), own(bases).row(0)
	b.eachRow(own(mix), func(row int) {
		values := own(mix).row(row)
		for i, x := range values {
			values[i] = float32(x*scale[i]) + base[i]
		}
		for i := range n {
			values[i], values[n+i] = logistic(values[i])+epsilon, 2*logistic(values[n+i])
		}
		matrix := values[2*n:]
		for line := range slices.Chunk(matrix, n) {
			largest := slices.Max(line)
			for i, x := range line {
				line[i] = expOfNegated(x - largest)
			}
		}
		balance(matrix, n, n, 1, 0)
		for i := range matrix {
			matrix[i] += epsilon
		}
		for round := range rounds {
			if round > 0 {
				balance(matrix, n, n, 1, epsilon)
			}
			balance(matrix, n, 1, n, epsilon)
		}
	})
}

func logistic(x float32) float32 {
	e := expOfNegated(x)
	if x > 0 {
		return 1 / (1 + e)
	}
	return e / (1 + e)
}

// balance divides each of n lines, which start apart values from one another, by its sum + epsilon.
func balance(matrix []float32, n, apart, step int, epsilon float32) {
	for line := range n {
		var sum float32
		for i := range n {
			sum += matrix[line*apart+i*step]
		}
		for i := range n {
			matrix[line*apart+i*step] /= sum + epsilon
		}
	}
}

func (b *backend) ReadStreams(out, streams, mix kernels.Buffer) {
	width := out.Width()
	b.eachRow(own(streams), func(row int) {
		sums := own(out).row(row)
		clear(sums)
		for stream, weight := range own(mix).row(row)[:streams.Width()/width] {
			addScaled(sums, own(streams).row(row)[stream*width:], weight)
		}
	})
}

func (b *backend) WriteStreams(streams, update, mix kernels.Buffer) {
	const piece = 64
	width, n := update.Width(), streams.Width()/update.Width()
	b.eachRow(own(streams), func(row int) {
		values, weights := own(streams).row(row), own(mix).row(row)
		for start := 0; start < width; start += piece {
			var sums [kernels.MaxStreams][piece]float32
			size := min(piece, width-start)
			for to := range n {
				for from := range n {
					addScaled(sums[to][:size], values[from*width+start:], weights[(2+from)*n+to])
				}
				addScaled(sums[to][:size], own(update).row(row)[start:], weights[n+to])
			}
			for to := range n {
				copy(values[to*width+start:], sums[to][:size])
			}
		}
	})
}

func addScaled(sums, values []float32, factor float32) {
	for i, x := range values[:len(sums)] {
		sums[i] += float32(x * factor)
	}
}
