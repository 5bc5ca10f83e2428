package main

import (
	"fmt"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/reg"
)

const (
	dotFewSignature = "func(sums, x *float32, fields *byte, groups, sumsStride, xStride int)"
	mostFewRows     = 8
)

// dotFew emits dot for a few rows, which are done sooner than a tile is widened.
func (t target) dotFew(name string, from source) {
	for rows := 2; rows <= mostFewRows; rows++ {
		t.begin(fmt.Sprint("dot", name, "x", rows), dotFewSignature)
		inputs, chains := pointers("x", rows), t.zeros(rows*t.vectorsPerRow())
		x := make([]reg.VecVirtual, rows)
		from(sink{
			panels: 1,
			take: func(input, index int, weights reg.VecVirtual) {
				for row := range rows {
					if index == 0 {
						x[row] = t.broadcast(at(inputs[row], input*floatSize))
					}
					build.VFMADD231PS(weights, x[row], chains[row*t.vectorsPerRow()+index])
				}
			},
			advance: func(count int) {
				for _, pointer := range inputs {
					advance(pointer, count*floatSize)
				}
			},
		})
		t.addToSums(chains)
		end()
	}
}
