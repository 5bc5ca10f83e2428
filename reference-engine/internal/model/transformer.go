package model

import (
	"math"

	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels"
)

// transformer is the architecture that Llama, Qwen2 and Qwen3 share. Qwen2 adds biases to the query, key and value;
// Qwen3 normalizes each query and key head.
type transformer struct {
	embedding  kernels.Matrix
	layers     []layer
	outputNorm kernels.Buffer
	output     linear
}

type layer struct {
	attention   selfAttention
	feedForward feedForward
}

type selfAttention struct {
	norm                      kernels.Buffer
	query, key, value, output linear
	queryNorm, keyNorm        kernels.Buffer // nil except in Qwen3
}

type feedForward struct {
	norm           kernels.Buffer
	gate, up, down linear
}

type linear struct {
	weights kernels.Matrix
	bias    kernels.Buffer // may be nil
}

// forward stores the keys and values of tokens, and leaves in p.hidden the final states of tokens[wantedFrom:].
func (t *transformer) forward(p *pass, tokens []int32, wantedFrom int) error {
	p.Embed(p.hidden, t.embedding, tokens)
	p.round(p.hidden, p.precision.residual)

	for index, layer := range t.layers {
		if err := p.ctx.Err(); err != nil {
			return err
		}
		layer.attention.remember(p, index)
		// Past the last layer's keys and values, a token affects nothing but its own logits.
		if index == len(t.layers)-1 {
			if p.skipRows(wantedFrom); wantedFrom == len(tokens) {
				break
			}
		}
		layer.attention.attend(p, index)
		layer.feedForward.forward(p)
	}
	return nil
}

// remember puts the rows' keys and values in the cache, and leaves their normalized states for attend.
func (a *selfAttention) remember(p *pass, layer int) {
	p.Normalize(p.normalized, p.hidden, a.norm, p.epsilon)
	p.project(p.normalized, into{p.key, a.key}, into{p.value, a.value})
	if a.keyNorm != nil {
		p.Normalize(p.key, p.key, a.keyNorm, p.epsilon)
	}
	p.Rotate(p.key, p.angles)
	p.spread(p.key, p.precision.keySpread)
	p.spread(p.value, p.precision.valueSpread)
	p.round(p.key, p.precision.cache)
	p.round(p.value, p.precision.cache)
	p.Store(p.key, p.value, layer, p.spans)
}

func (a *selfAttention) attend(p *pass, layer int) {
	p.project(p.normalized, into{p.query, a.query})
	if a.queryNorm != nil {
		p.Normalize(p.query, p.query, a.queryNorm, p.epsilon)
	}
	p.Rotate(p.query, p.angles)
	p.spread(p.query, p.precision.keySpread)
	p.round(p.query, p.precision.query)
	p.Attend(p.attended, p.query, layer, 1/math.Sqrt(float64(p.angles.Width())), p.spans)
	p.spread(p.attended, p.precision.valueSpread)
	p.project(p.attended, into{p.update, a.output})
	p.addResidual(p.update)
}

func (f *feedForward) forward(p *pass) {
	p.Normalize(p.normalized, p.hidden, f.norm, p.epsilon)
	p.project(p.normalized, into{p.gate, f.gate}, into{p.up, f.up})
	p.Gate(p.gate, p.up)
	p.project(p.gate, into{p.update, f.down})
	p.addResidual(p.update)
}

// predict turns rows [from, to) of p.hidden into logits.
func (t *transformer) predict(p *pass, logits kernels.Buffer, from, to int) {
	normalized := p.normalized.Rows(from, to)
	p.Normalize(normalized, p.hidden.Rows(from, to), t.outputNorm, p.epsilon)
	p.project(normalized, into{logits, t.output})
}
