// Package pass takes one batch of tokens through a network. It owns the buffers and the back end, and applies all of a
// control's rounding inside its operations, so that a block can neither see a control nor forget one.
package pass

import (
	"cmp"

	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels"
	"github.com/inferdiff/inferdiff/reference-engine/internal/quant"
	"github.com/inferdiff/inferdiff/reference-engine/internal/state"
)

// Pass is one batch of tokens on its way through a network.
type Pass struct {
	variant Variant
	chunks  []Chunk
	tokens  []int32
	buffers []kernels.Buffer // indexed by Buffer
	spans   [][]kernels.Span // for each mask
	steps   []state.Step
	rounded map[int]kernels.Buffer

	unwantedRows, unwantedSpans int
	oneLayer                    bool // see BeginLayer
}

// Len returns the number of rows that are still in the pass.
func (p *Pass) Len() int { return p.buffers[Stream].Len() }

// DropUnwanted leaves out, from here on, the rows whose logits nobody wants.
func (p *Pass) DropUnwanted() {
	p.buffers = views(p.buffers, p.unwantedRows, p.Len())
	for mask, spans := range p.spans {
		p.spans[mask] = spans[p.unwantedSpans:]
	}
	p.unwantedRows, p.unwantedSpans = 0, 0
}

// Rows returns a pass over rows [from, to) alone, which cannot use the cache.
func (p *Pass) Rows(from, to int) *Pass {
	return &Pass{variant: p.variant, buffers: views(p.buffers, from, to), rounded: p.rounded}
}

// Values returns what a buffer holds.
func (p *Pass) Values(b Buffer) kernels.Buffer { return p.buffers[b] }

// Embed starts the residual stream from the tokens' rows of a table, times scale.
func (p *Pass) Embed(table *Linear, scale float32) {
	p.LookUp(Stream, table)
	p.scale(p.buffers[Stream], scale*cmp.Or(p.variant.Settings.EmbeddingScale, 1))
	p.round(p.buffers[Stream], p.variant.Precision.Residual)
}

// LookUp sets out to the tokens' rows of a table.
func (p *Pass) LookUp(out Buffer, table *Linear) {
	p.variant.Backend.Embed(p.buffers[out], table.Weights, p.tokens)
}

// ScaleStream multiplies the residual stream by a weight.
func (p *Pass) ScaleStream(weight float32) {
	p.Scale(Stream, weight)
	p.round(p.buffers[Stream], p.variant.Precision.Residual)
}

// AddResidual adds update, times scale, to the residual stream.
func (p *Pass) AddResidual(update Buffer, scale float32) {
	p.scale(p.buffers[update], scale*cmp.Or(p.variant.Settings.ResidualScale, 1))
	p.variant.Backend.Add(p.buffers[Stream], p.buffers[update])
	p.round(p.buffers[Stream], p.variant.Precision.Residual)
}

// Normalize applies a norm to each run of values as long as its weights. out may be in.
func (p *Pass) Normalize(out, in Buffer, norm *Norm) {
	p.variant.Backend.Normalize(p.buffers[out], p.buffers[in], norm.Weights, cmp.Or(p.variant.Settings.NormEpsilon, norm.Epsilon))
}

// Projection is a linear layer and the place for its output.
type Projection struct {
	*Linear
	Out Buffer
}

// Project applies linear layers to one input.
func (p *Pass) Project(in Buffer, projections ...Projection) {
	input := linearInput{exact: p.buffers[in], current: p.buffers[in]}
	for _, projection := range projections {
		p.linear(p.buffers[projection.Out], &input, projection.Linear)
	}
}

// Logits applies the output layer, and multiplies by scale.
func (p *Pass) Logits(logits kernels.Buffer, in Buffer, output *Linear, scale float32) {
	p.linear(logits, &linearInput{exact: p.buffers[in], current: p.buffers[in]}, output)
	p.scale(logits, scale)
}

// SoftCap sets logits to limit × tanh(logits / limit). Servers round each of its three steps as they do the logits, which
// matters because the tanh all but erases the logits' earlier rounding.
func (p *Pass) SoftCap(logits kernels.Buffer, limit float32) {
	format := p.variant.Precision.LinearOutput
	if format == kernels.Float32 {
		p.variant.Backend.SoftCap(logits, limit)
		return
	}
	p.scale(logits, 1/limit)
	p.round(logits, format)
	p.variant.Backend.SoftCap(logits, 1)
	p.round(logits, format)
	p.scale(logits, limit)
	p.round(logits, format)
}

// linearInput is rounded again only when a layer wants another format than the last one did.
type linearInput struct {
	exact, current kernels.Buffer
	rounding       inputRounding
}

type inputRounding struct {
	format      kernels.Format
	quantized   quant.Input
	narrowedFor *quant.Type
}

func (p *Pass) linear(out kernels.Buffer, in *linearInput, layer *Linear) {
	weights, format := layer.Weights, p.variant.Precision.inputFor(layer.Weights)
	if rounded := p.variant.Quantized[weights]; rounded != nil {
		weights, format = rounded, p.variant.Precision.QuantizedInput
	}
	rounding := inputRounding{format: format}
	if p.variant.Precision.DeclaredInputs {
		rounding.quantized = layer.Input
	}
	if format != kernels.Float32 && format == kernels.NarrowFormat(weights.Type()) {
		rounding.narrowedFor = weights.Type()
	}
	if rounding != in.rounding {
		in.current, in.rounding = p.roundInput(in.exact, rounding), rounding
	}
	p.variant.Backend.Linear(out, in.current, weights, layer.Bias)
	p.round(out, p.variant.Precision.LinearOutput)
}

func (p *Pass) roundInput(exact kernels.Buffer, rounding inputRounding) kernels.Buffer {
	room := p.rounded[exact.Width()].Rows(0, exact.Len())
	switch {
	case rounding.quantized.Level != 0:
		p.variant.Backend.Quantize(room, exact, rounding.quantized)
	case rounding.narrowedFor != nil:
		return p.variant.Backend.Narrow(room, exact, rounding.narrowedFor)
	default:
		p.variant.Backend.Round(room, exact, rounding.format)
	}
	return room
}

// Store puts the rows' keys and values in a cache. It overwrites both buffers.
func (p *Pass) Store(c Cache, key, value Buffer) {
	keys, values := p.buffers[key], p.buffers[value]
	keySize, valueSize := p.variant.Precision.hadamardSizes(c.headSize)
	p.hadamard(keys, keySize)
	p.hadamard(values, valueSize)
	p.round(keys, p.variant.Precision.Cache)
	p.round(values, p.variant.Precision.Cache)
	p.variant.Backend.Store(keys, values, p.layer(c), p.spans[c.mask])
}

// Attend lets each row attend to what it sees of a cache. It overwrites query.
func (p *Pass) Attend(out, query Buffer, c Cache, softmax kernels.Softmax) {
	keySize, valueSize := p.variant.Precision.hadamardSizes(c.headSize)
	p.hadamard(p.buffers[query], keySize)
	p.round(p.buffers[query], p.variant.Precision.Query)
	softmax.Scale *= float64(cmp.Or(p.variant.Settings.AttentionScale, 1))
	p.variant.Backend.Attend(p.buffers[out], p.buffers[query], p.layer(c), softmax, p.spans[c.mask])
	p.hadamard(p.buffers[out], valueSize)
}

func (p *Pass) scale(values kernels.Buffer, factor float32) {
	if factor != 1 {
		p.variant.Backend.Scale(values, factor)
	}
}

func (p *Pass) round(values kernels.Buffer, format kernels.Format) {
	if format != kernels.Float32 {
		p.variant.Backend.Round(values, values, format)
	}
}

func (p *Pass) hadamard(values kernels.Buffer, size int) {
	if size > 0 {
		p.variant.Backend.Hadamard(values, size)
	}
}
