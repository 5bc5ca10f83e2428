package cpu

import (
	"cmp"
	"math"

	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels"
)

func (b *backend) Gate(gate, up kernels.Buffer, activation kernels.Activation) {
	gates, ups := own(gate), own(up)
	if activation.Curve == kernels.Sigmoid {
		b.sigmoid(gates)
		b.eachRow(gates, func(row int) { b.routines.rescale(gates.row(row), gates.row(row), ups.row(row), 1) })
		return
	}
	padded := roundUp(gates.width, stripWidth)
	b.eachRow(gates, func(row int) {
		if activation != (kernels.Activation{}) {
			reduceToSiLU(gates.row(row), ups.row(row), activation)
		}
		b.routines.gate(gates.row(row)[:padded], ups.row(row)[:padded])
	})
}

// reduceToSiLU changes the arguments so that the SiLU gate, which has vector code, gives another activation.
func reduceToSiLU(gates, ups []float32, activation kernels.Activation) {
	limit := cmp.Or(activation.Limit, float32(math.Inf(1)))
	constant, quadratic := activation.Coefficients()
	for i, x := range gates {
		up := ups[i]
		if x > limit {
			x = limit
		}
		if up > limit {
			up = limit
		} else if up < -limit {
			up = -limit
		}
		k := constant + float32(float32(quadratic*x)*x)
		gates[i], ups[i] = k*x, (up+activation.UpOffset)/k
	}
}

func (b *backend) sigmoid(x *buffer) {
	b.withDecays(x, math.Log2E, func(values, decays []float32) {
		for i, e := range decays {
			numerators := [2]float32{1, e}
			values[i] = numerators[math.Float32bits(values[i])>>31] / (1 + e)
		}
	})
}

func (b *backend) SoftCap(x kernels.Buffer, limit float32) {
	b.withDecays(own(x), kernels.SoftCapRate(limit), func(values, decays []float32) {
		for i, e := range decays {
			values[i] = math.Float32frombits(math.Float32bits((1-e)/(1+e)*limit) | math.Float32bits(values[i])&signBit)
		}
	})
}

// withDecays gives finish each piece of each row, with exp2(−|x| × rate) for its values.
func (b *backend) withDecays(x *buffer, rate float32, finish func(values, decays []float32)) {
	const pieceLen = 512
	b.eachRow(x, func(row int) {
		room := make([]float32, roundUp(min(x.width, pieceLen)+1, kernels.Lanes))
		for start := 0; start < x.width; start += pieceLen {
			values := x.row(row)[start:min(start+pieceLen, x.width)]
			for i, value := range values {
				room[i] = math.Float32frombits(math.Float32bits(value) | signBit)
			}
			// Attention's routine subtracts the largest exponent, which a zero among these makes 0.
			clear(room[len(values):])
			b.routines.weigh(room, rate)
			finish(values, room[:len(values)])
		}
	})
}
