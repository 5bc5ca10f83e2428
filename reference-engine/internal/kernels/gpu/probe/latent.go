package probe

import (
	"fmt"
	"math"

	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels"
)

// latentCase is attention on pages that are KeysOnly. Unless pools is 0, an indexer first selects so many.
type latentCase struct {
	heads, keySize, valueSize int
	indexHeads                int
	pools, poolLen            int
	spans                     []kernels.Span // without their pages
	sinks                     bool
}

func quickLatent() Probe {
	return latent(latentCase{1, 6, 2, 9, 2, 2, []kernels.Span{{Position: 4, Rows: 2}}, false})
}

func latentProbes() (probes []Probe) {
	for _, c := range []latentCase{
		{heads: 3, keySize: 40, valueSize: 32, spans: []kernels.Span{{Position: 100, Rows: 70}, windowed(9, tree(125, 0, 9))}},
		{heads: 70, keySize: kernels.MaxHeadSize, valueSize: 512, spans: []kernels.Span{tree(125, 0, 8)}},
		{2, 20, 20, 33, 130, 1, []kernels.Span{{Position: 118, Rows: 20}, {Position: 600, Rows: 1}}, false},
		{9, 10, 6, 4, 27, 5, []kernels.Span{{Position: 128, Rows: 14}, tree(250, 1, 12)}, true},
		// With one head, half of the scores are 0, so ties decide.
		{1, 4, 4, 1, 200, 1, []kernels.Span{{Position: 300, Rows: 6}}, false},
	} {
		probes = append(probes, latent(c))
	}
	return probes
}

func latent(c latentCase) Probe {
	name := fmt.Sprintf("latent attention with %d heads of %d, selecting %d pools of %d", c.heads, c.keySize, c.pools, c.poolLen)
	return Probe{name, func(b *bench) {
		const layer = 1
		spans, rows := b.latentSpans(c.spans, c.keySize)
		if c.pools > 0 {
			b.selectPools(c, spans)
		}
		out, softmax := b.spoiled(rows, c.heads*c.valueSize), kernels.Softmax{Scale: 0.9 / math.Sqrt(float64(c.keySize))}
		if c.sinks {
			softmax.Sinks = b.noisy(1, c.heads, 20)
		}
		b.Attend(out, b.noisy(rows, c.heads*c.keySize, 4), layer, softmax, spans)
		b.record(out)
		freePages(spans)
	}}
}

// latentSpans gives spans pages with noise in their second layer.
func (b *bench) latentSpans(bare []kernels.Span, size int) (spans []kernels.Span, rows int) {
	for _, span := range bare {
		span.Pages = b.sequence(kernels.PageShape{Layers: 2, Heads: 1, HeadSize: size, KeysOnly: true}, 1, span.Position+span.Rows)
		spans, rows = append(spans, span), rows+span.Rows
	}
	return spans, rows
}

// selectPools runs an indexer, and gives its selections to attending.
func (b *bench) selectPools(c latentCase, attending []kernels.Span) {
	const size, gateLayer, keyLayer = 12, 0, 1
	spans, rows := b.latentSpans(c.spans, size)
	pools, first := b.spoiled(rows, c.pools), 0
	for i, span := range spans {
		spans[i].Selection = &kernels.Selection{PoolLen: c.poolLen, Pools: pools.Rows(first, first+span.Rows)}
		attending[i].Selection, first = spans[i].Selection, first+span.Rows
		gates := b.noisy(span.Position+span.Rows, size, 3)
		b.Store(gates, gates, gateLayer, []kernels.Span{{Pages: span.Pages, Rows: gates.Len()}})
	}
	b.Select(b.noisy(rows, c.indexHeads*size, 1), b.noisy(rows, c.indexHeads, 1), keyLayer, spans)
	b.record(pools)
	means := b.spoiled(rows, size)
	b.Pool(means, b.noisy(c.poolLen, size, 1), keyLayer, gateLayer, spans)
	b.record(means)
	b.Standardize(means, b.noisy(1, size, 2), b.noisy(1, size, 1), 1e-6)
	b.record(means)
	freePages(spans)
}
