package probe

import (
	"fmt"
	"math"

	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels"
)

// attentionCase is a batch of spans, each the end of a sequence of its own.
type attentionCase struct {
	heads, group, headSize int
	spans                  []kernels.Span // without their pages
	sinks                  bool
}

// tree returns a chain of rows, followed by nodes that branch.
func tree(position, chain, nodes int) kernels.Span {
	span := kernels.Span{Position: position, Rows: chain + nodes}
	for node := range nodes {
		span.Parents = append(span.Parents, max(kernels.Root, node-1-node%3))
	}
	return span
}

func windowed(window int, span kernels.Span) kernels.Span {
	span.Window = window
	return span
}

func attentionProbes() (probes []Probe) {
	for _, headSize := range []int{2, 20, 64, 130, 256} {
		probes = append(probes, attention(attentionCase{2, 3, headSize, []kernels.Span{{Position: 200, Rows: 67}, {Rows: 1}}, headSize == 64}))
	}
	probes = append(probes, attention(attentionCase{1, 2, 512, []kernels.Span{{Position: 125, Rows: 9}, {Position: 130, Rows: 1}}, false}))
	for _, spans := range [][]kernels.Span{
		{{Rows: 300}},
		{{Position: 127, Rows: 1}, {Position: 128, Rows: 1}, {Position: 64, Rows: 64}, {Position: 700, Rows: 20}},
		{{Position: 250, Rows: 150, Window: 1}, {Position: 300, Rows: 100, Window: 48}, {Position: 500, Rows: 3, Window: 200}},
		{tree(0, 0, 9), tree(110, 10, 64), windowed(4, tree(250, 1, 30))},
	} {
		probes = append(probes, attention(attentionCase{1, 2, 32, spans, false}), attention(attentionCase{1, 2, 6, spans, true}))
	}
	return append(probes, latentProbes()...)
}

func attention(c attentionCase) Probe {
	name := fmt.Sprintf("attention with heads of %d, in %d sequences from position %d", c.headSize, len(c.spans), c.spans[0].Position)
	return Probe{name, func(b *bench) {
		const layer = 1
		var spans []kernels.Span
		rows, width := 0, c.heads*c.headSize
		for _, span := range c.spans {
			span.Pages = b.sequence(kernels.PageShape{Layers: 2, Heads: c.heads, HeadSize: c.headSize}, layer, span.Position+span.Rows)
			spans, rows = append(spans, span), rows+span.Rows
		}
		b.Store(b.noisy(rows, width, 4), b.noisy(rows, width, 1), layer, spans)
		out := b.spoiled(rows, width*c.group)
		softmax := kernels.Softmax{Scale: 0.9 / math.Sqrt(float64(c.headSize))}
		if c.sinks {
			softmax.Sinks = b.noisy(1, c.heads*c.group, 20)
		}
		b.Attend(out, b.noisy(rows, width*c.group, 4), layer, softmax, spans)
		b.record(out)
		freePages(spans)
	}}
}

func freePages(spans []kernels.Span) {
	for _, span := range spans {
		for _, page := range span.Pages {
			page.Free()
		}
	}
}

// sequence returns pages with so many slots of noise, and NaN after them. Some have been copied.
func (b *bench) sequence(shape kernels.PageShape, layer, length int) (pages []kernels.Page) {
	for len(pages)*kernels.PageLen < length {
		pages = append(pages, must(b.NewPage(shape)))
	}
	width := shape.Heads * shape.HeadSize
	stale := b.spoiled(len(pages)*kernels.PageLen-length+1, width)
	b.Store(stale, stale, layer, []kernels.Span{{Pages: pages, Position: length - 1, Rows: stale.Len()}})
	keys := b.noisy(length, width, 4)
	values := keys
	if !shape.KeysOnly {
		values = b.noisy(length, width, 1)
	}
	b.Store(keys, values, layer, []kernels.Span{{Pages: pages, Rows: length}})

	copied := must(b.NewPage(shape))
	b.CopyPage(copied, pages[0])
	pages[0].Free()
	pages[0] = copied
	b.CopySlot(pages, 0, length-1)
	return pages
}
