package cpu

import "github.com/inferdiff/inferdiff/reference-engine/internal/kernels"

func (b *backend) Copy(dst, src kernels.Buffer, runs kernels.Runs) {
	to, r := own(dst), runs.Explicit()
	b.eachRow(to, func(row int) {
		for i := range r.Count {
			if run := to.row(row)[r.To+i*r.ToStep:][:r.Len]; src == nil {
				clear(run)
			} else {
				copy(run, own(src).row(row)[r.From+i/r.Repeat*r.FromStep:][:r.Len])
			}
		}
	})
}

func (b *backend) MultiplyColumns(x, vector kernels.Buffer) {
	rows, factors := own(x), own(vector).row(0)
	b.eachRow(rows, func(row int) {
		if len(factors) == 1 {
			scaleRun(rows.row(row), rows.row(row), factors[0])
			return
		}
		for run := rows.row(row); len(run) > 0; run = run[len(factors):] {
			b.routines.rescale(run, run, factors, 1)
		}
	})
}

func (b *backend) MultiplyRows(x, factors kernels.Buffer) {
	rows, by := own(x), own(factors)
	size := rows.width / by.width
	b.eachRow(rows, func(row int) {
		values := rows.row(row)
		if size == 1 {
			b.routines.rescale(values, values, by.row(row), 1)
			return
		}
		for i, factor := range by.row(row) {
			scaleRun(values[i*size:], values[i*size:][:size], factor)
		}
	})
}

func scaleRun(out, in []float32, factor float32) {
	out = out[:len(in)]
	for i, x := range in {
		out[i] = x * factor
	}
}
