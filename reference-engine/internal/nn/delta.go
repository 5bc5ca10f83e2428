package nn

import (
	"slices"

	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels"
	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels/stablemath"
	"github.com/inferdiff/inferdiff/reference-engine/internal/nn/pass"
)

// This file has what the kinds of delta net share. They differ in their gates, and in how their tensors are stored.

const maxTaps = 64

type delta struct {
	rule         pass.DeltaRule
	inputs       []pass.Projection // all that the rule needs of the block's input
	convolutions []*pass.Convolution
	taps         int
	// These two follow the rule's inputs and the gate where those pass through a low rank, and are otherwise nil.
	decayUp, gateUp *lowRankUp
	gate, output    pass.Projection
	activation      kernels.Activation
	headNorm        *pass.Norm
}

// lowRankUp is the second of two linear layers.
type lowRankUp struct {
	in pass.Buffer
	pass.Projection
}

func (d *delta) remember(p *pass.Pass, in pass.Buffer) {
	p.Project(in, d.inputs...)
	for _, convolution := range d.convolutions {
		p.Convolve(convolution)
	}
	if d.decayUp != nil {
		p.Project(d.decayUp.in, d.decayUp.Projection)
	}
	p.Recur(&d.rule)
}

func (d *delta) forward(p *pass.Pass, in pass.Buffer) pass.Buffer {
	gate := d.gate.Out
	if p.Project(in, d.gate); d.gateUp != nil {
		gate = d.gateUp.Out
		p.Project(d.gateUp.in, d.gateUp.Projection)
	}
	p.Normalize(d.rule.Out, d.rule.Out, d.headNorm)
	p.Gate(gate, d.rule.Out, d.activation)
	p.Project(gate, d.output)
	return d.output.Out
}

// deltaBuilder declares a delta block, and keeps the buffers of the rule apart.
type deltaBuilder struct {
	*Builder
	*delta
	apart *scratch
}

func (b *Builder) newDelta(shape kernels.DeltaShape, taps int, in pass.Buffer) *deltaBuilder {
	d := &deltaBuilder{Builder: b, delta: &delta{taps: taps}, apart: b.newScratch(in)}
	d.rule = pass.DeltaRule{DeltaShape: shape, State: b.network.Layout.Recurrent(shape.StateSize()), Out: d.apart.buffer(shape.ValueHeads * shape.ValueSize)}
	return d
}

func (b *Builder) checkDelta(shape kernels.DeltaShape, taps int) {
	switch {
	case shape.ValueHeads%shape.KeyHeads != 0:
		b.Failf("%d value heads of linear attention cannot share %d key heads equally", shape.ValueHeads, shape.KeyHeads)
	case shape.KeySize > kernels.MaxDeltaKeySize:
		b.Failf("linear attention's key size of %d exceeds the limit of %d", shape.KeySize, kernels.MaxDeltaKeySize)
	case taps < 2 || taps > maxTaps:
		b.Failf("linear attention's convolution has width %d, which is not from 2 to %d", taps, maxTaps)
	}
}

// part is where a checkpoint keeps one linear layer.
type part struct {
	name   Name
	stored storage
}

// input declares a linear layer from the block's input to the rule.
func (d *deltaBuilder) input(from part, width int) pass.Buffer {
	projection := pass.Projection{Linear: d.linear(from.name, width, d.HiddenSize, from.stored), Out: d.apart.buffer(width)}
	d.inputs = append(d.inputs, projection)
	return projection.Out
}

// convolved declares a convolution of in, whose filters are those from first on of the channels that a tensor has.
func (d *deltaBuilder) convolved(in pass.Buffer, name Name, first, channels int) pass.Buffer {
	width, taps := d.network.Layout.Width(in), d.taps
	c := &pass.Convolution{Tail: d.network.Layout.Recurrent((taps - 1) * width), In: in, Out: d.apart.buffer(width)}
	name = name.suffixed(".weight")
	d.buffer(&c.Weights, name, taps, width, small{
		shape:   d.shapeBesideOnes(name, channels, taps),
		element: func(index int) int { return (first+index%width)*taps + index/width },
	})
	d.convolutions = append(d.convolutions, c)
	return c.Out
}

// decayWeights declares a rate for each value head, and a bias for each of a head's decays.
func (d *deltaBuilder) decayWeights(prefix string, decaysPerHead int) {
	heads, name := d.rule.ValueHeads, Name{prefix + "A_log", "ssm_a"}
	rates := small{shape: d.shapeBesideOnes(name, heads), element: func(index int) int { return index / decaysPerHead }}
	if !d.IsGGUF() {
		rates.transform = func(logarithm float32) float32 { return float32(-stablemath.Exp(float64(logarithm))) }
	}
	d.buffer(&d.rule.Rates, name, 1, heads*decaysPerHead, rates)

	bias := Name{prefix + "dt_bias", "ssm_dt.bias"}
	if d.hasTensor(Name{GGUF: "ssm_dt"}) { // from Ollama's converter
		bias.GGUF = "ssm_dt"
	}
	d.buffer(&d.rule.Bias, bias, 1, heads*decaysPerHead, small{})
}

// shapeBesideOnes returns a tensor's own shape if only dimensions of 1 set it apart from the wanted one, and otherwise that.
func (b *Builder) shapeBesideOnes(name Name, wanted ...int) []int {
	squeezed := func(shape []int) []int {
		return slices.DeleteFunc(slices.Clone(shape), func(size int) bool { return size == 1 })
	}
	if shape := b.shapeOf(name); shape != nil && slices.Equal(squeezed(shape), squeezed(wanted)) {
		return shape
	}
	return wanted
}
