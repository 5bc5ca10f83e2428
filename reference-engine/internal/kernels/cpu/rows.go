package cpu

import (
	"math"

	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels"
)

// The operations in this file treat each row by itself. Products are wrapped in float32(), which stops the compiler
// from fusing them into the following addition on the platforms where it would.

// valuesPerTask makes a task long enough to be worth handing to another thread.
const valuesPerTask = 8192

func (b *backend) eachRow(shape *buffer, work func(row int)) {
	rowsPerTask := divideUp(valuesPerTask, shape.width)
	b.pool.run(divideUp(shape.rows, rowsPerTask), func(task, _ int) {
		for row := task * rowsPerTask; row < min((task+1)*rowsPerTask, shape.rows); row++ {
			work(row)
		}
	})
}

func (b *backend) Normalize(out, in, weight kernels.Buffer, epsilon float32) {
	to, from, weights := own(out), own(in), own(weight).row(0)
	b.eachRow(from, func(row int) {
		for start := 0; start < from.width; start += len(weights) {
			run := from.row(row)[start:][:len(weights)]
			b.routines.rescale(to.row(row)[start:], run, weights, b.inverseRMS(run, epsilon))
		}
	})
}

func (b *backend) NormalizeBare(out, in kernels.Buffer, size int, epsilon float32) {
	to, from := own(out), own(in)
	b.eachRow(from, func(row int) {
		for start := 0; start < from.width; start += size {
			run := from.row(row)[start:][:size]
			scaleRun(to.row(row)[start:], run, b.inverseRMS(run, epsilon))
		}
	})
}

func (b *backend) inverseRMS(run []float32, epsilon float32) float32 {
	meanSquare := b.routines.sumSquares(run) / float32(len(run))
	return 1 / float32(math.Sqrt(float64(meanSquare+epsilon)))
}

// laneSum holds the running sums of a lane sum (see kernels.Lanes).
type laneSum [kernels.Lanes]float32

func (s *laneSum) total() float32 {
	for half := kernels.Lanes / 2; half > 0; half /= 2 {
		for i := range half {
			s[i] += s[i+half]
		}
	}
	return s[0]
}

func (b *backend) Rotate(x, angles kernels.Buffer, headSize, offset int) {
	heads, table := own(x), own(angles)
	half := table.width / 2
	b.eachRow(heads, func(row int) {
		cosines, sines := table.row(row)[:half], table.row(row)[half:][:half]
		for head := heads.row(row); len(head) > 0; head = head[headSize:] {
			b.routines.rotate(head[offset:][:half], head[offset+half:][:half], cosines, sines)
		}
	})
}

func (b *backend) Hadamard(x kernels.Buffer, size int) {
	rows, scale := own(x), 1/float32(math.Sqrt(float64(size)))
	b.eachRow(rows, func(row int) {
		values := rows.row(row)
		for distance := 1; distance < size; distance *= 2 {
			for start := 0; start < len(values); start += 2 * distance {
				first, second := values[start:][:distance], values[start+distance:][:distance]
				for i, x := range first {
					first[i], second[i] = x+second[i], x-second[i]
				}
			}
		}
		for i := range values {
			values[i] *= scale
		}
	})
}

func (b *backend) Copy(dst, src kernels.Buffer, r kernels.Runs) {
	to, from := own(dst), own(src)
	b.eachRow(to, func(row int) {
		for i := range max(r.Count, 1) {
			copy(to.row(row)[r.To+i*r.ToStep:][:r.Len], from.row(row)[r.From+i*r.FromStep:][:r.Len])
		}
	})
}

func (b *backend) Add(dst, src kernels.Buffer) {
	to, from := own(dst), own(src)
	padded := roundUp(to.width, stripWidth)
	b.eachRow(to, func(row int) { b.routines.merge(to.row(row)[:padded], from.row(row)[:padded], 1, 1) })
}

func (b *backend) Scale(x kernels.Buffer, factor float32) {
	rows := own(x)
	b.eachRow(rows, func(row int) { scaleRun(rows.row(row), rows.row(row), factor) })
}

func scaleRun(out, in []float32, factor float32) {
	out = out[:len(in)]
	for i, x := range in {
		out[i] = x * factor
	}
}
