package model

import (
	"context"

	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels"
)

// pass is one batch of tokens on its way through the transformer.
type pass struct {
	*variant
	activations
	ctx     context.Context
	spans   []kernels.Span
	epsilon float32
	rounded map[int]kernels.Buffer
	// quantized has the matrices that take the place of the model's own.
	quantized map[kernels.Matrix]kernels.Matrix
}

// into names a linear layer and the place for its output.
type into struct {
	out kernels.Buffer
	linear
}

// project applies linear layers to one input, with the rounding that the pass calls for.
func (p *pass) project(input kernels.Buffer, targets ...into) {
	current, format := input, kernels.Float32
	for _, target := range targets {
		wanted := p.precision.inputFor(target.weights)
		if rounded := p.quantized[target.weights]; rounded != nil {
			target.weights, wanted = rounded, p.precision.quantizedInput
		}
		if wanted != format {
			current, format = p.rounded[input.Width()].Rows(0, input.Len()), wanted
			p.Round(current, input, format)
		}
		p.Linear(target.out, current, target.weights, target.bias)
		p.round(target.out, p.precision.linearOutput)
	}
}

func (p *pass) addResidual(update kernels.Buffer) {
	p.Add(p.hidden, update)
	p.round(p.hidden, p.precision.residual)
}

func (p *pass) round(values kernels.Buffer, format kernels.Format) {
	if format != kernels.Float32 {
		p.Round(values, values, format)
	}
}

func (p *pass) spread(values kernels.Buffer, size int) {
	if size > 0 {
		p.Hadamard(values, size)
	}
}

// skipRows drops the first count rows, which are whole spans, from the rest of the pass.
func (p *pass) skipRows(count int) {
	p.activations = p.rows(count, p.hidden.Len())
	for ; count > 0; p.spans = p.spans[1:] {
		count -= p.spans[0].Rows
	}
}
