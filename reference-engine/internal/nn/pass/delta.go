package pass

import (
	"math"

	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels"
)

// Servers keep what these operations yield, but for the decays, in the type of a linear layer's output.

// Convolution is causal, has a filter for each column, and ends in SiLU. Loading sets its weights.
type Convolution struct {
	Weights kernels.Buffer
	Tail    Recurrent
	In, Out Buffer
}

// Convolve continues each sequence's convolution.
func (p *Pass) Convolve(c *Convolution) {
	p.variant.Backend.Convolve(p.buffers[c.Out], p.buffers[c.In], c.Weights, p.runs(c.Tail))
	p.round(p.buffers[c.Out], p.variant.Precision.LinearOutput)
}

// DeltaRule is the recurrence of a delta net. Loading sets its rates and bias: see kernels.Recurrent.
type DeltaRule struct {
	kernels.DeltaShape
	Rates, Bias kernels.Buffer
	Floor       float32
	State       Recurrent

	Queries, Keys, Values, Decays, Strengths, Out Buffer
}

// Recur normalizes the queries and keys, turns the logits of decays and strengths into those, and applies the rule.
func (p *Pass) Recur(d *DeltaRule) {
	const epsilon = 1e-6 // whatever the model's norms have
	backend, precision := p.variant.Backend, p.variant.Precision
	in := kernels.DeltaInputs{
		Queries: p.buffers[d.Queries], Keys: p.buffers[d.Keys], Values: p.buffers[d.Values], Decays: p.buffers[d.Decays], Strengths: p.buffers[d.Strengths],
	}
	backend.NormalizeL2(in.Queries, d.KeySize, epsilon, float32(1/math.Sqrt(float64(d.KeySize))))
	backend.NormalizeL2(in.Keys, d.KeySize, epsilon, 1)
	backend.DeltaGates(in.Decays, in.Strengths, d.Rates, d.Bias, d.Floor)
	for _, values := range []kernels.Buffer{in.Queries, in.Keys, in.Strengths} {
		p.round(values, precision.LinearOutput)
	}
	// Whatever the model asks for, a server may keep the state in the type of its activations.
	backend.DeltaRule(p.buffers[d.Out], in, d.DeltaShape, precision.Residual, p.runs(d.State))
	p.round(p.buffers[d.Out], precision.LinearOutput)
}
