package pass

import (
	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels"
	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels/stablemath"
	"github.com/inferdiff/inferdiff/reference-engine/internal/state"
)

// Workspace is the memory of a pass, besides the cache and the logits.
type Workspace struct {
	layout     *Layout
	buffers    []kernels.Buffer
	rounded    map[int]kernels.Buffer // a control's copies of the linear layers' inputs, by width
	hostAngles []float32
}

// Allocate makes a workspace for passes of up to so many tokens.
func (l *Layout) Allocate(backend kernels.Backend, rows int) (w *Workspace, err error) {
	w = &Workspace{layout: l, buffers: make([]kernels.Buffer, len(l.buffers)), rounded: map[int]kernels.Buffer{}}
	for index, plan := range l.buffers {
		if w.buffers[index], err = backend.NewBuffer(rows, plan.width); err != nil {
			return nil, err
		}
	}
	for _, width := range l.inputWidths {
		if w.rounded[width], err = backend.NewBuffer(rows, width); err != nil {
			return nil, err
		}
	}
	pairs := 0
	for _, r := range l.Rotations {
		pairs = max(pairs, len(r.Frequencies))
	}
	w.hostAngles = make([]float32, rows*2*pairs)
	return w, nil
}

// Scratch lends, between passes, a buffer as wide as a linear layer's input.
func (w *Workspace) Scratch(width int) kernels.Buffer { return w.rounded[width] }

// Variant is how a pass computes.
type Variant struct {
	Backend     kernels.Backend
	Precision   Precision
	Window      int // narrows every layer's own, unless it is 0
	Settings    Settings
	Frequencies [][]float32  // for each of the layout's Rotations
	Routing     func(*Route) // sees each token's experts before they run; may be nil
	// Quantized has the matrices that take the place of the model's own.
	Quantized map[kernels.Matrix]kernels.Matrix
}

// Settings depart from the model's own, as a server does that misreads them. Zero values keep them.
type Settings struct {
	// These multiply the embedding, the attention scores, and what each block adds to the residual stream.
	EmbeddingScale, AttentionScale, ResidualScale float32
	// NormEpsilon takes the place of every norm's.
	NormEpsilon float32
}

// Chunk is consecutive tokens of one sequence, whose cache has been extended for them.
type Chunk struct {
	Cache    *state.Cache
	Position int
	Tokens   []int32
	Parents  []int // see kernels.Span
}

func (c Chunk) span() kernels.Span {
	return kernels.Span{Position: c.Position, Rows: len(c.Tokens), Parents: c.Parents}
}

// Begin starts a pass over chunks, of which the first few are unwanted: nobody will ask for their logits.
func (w *Workspace) Begin(variant Variant, chunks []Chunk, unwanted int) *Pass {
	return w.begin(nil, variant, chunks, unwanted)
}

// BeginLayer starts a pass through one layer alone, whose chunks' caches have the layout that OfLayer gives.
func (w *Workspace) BeginLayer(layer int, variant Variant, chunks []Chunk) *Pass {
	return w.begin(w.layout.layers[layer], variant, chunks, 0)
}

func (w *Workspace) begin(only *layerMemory, variant Variant, chunks []Chunk, unwanted int) *Pass {
	p := &Pass{variant: variant, chunks: chunks, rounded: w.rounded, spans: make([][]kernels.Span, len(w.layout.masks)), unwantedSpans: unwanted}
	p.oneLayer = only != nil
	for index, chunk := range chunks {
		if p.tokens = append(p.tokens, chunk.Tokens...); index < unwanted {
			p.unwantedRows = len(p.tokens)
		}
		p.steps = append(p.steps, chunk.Cache.Steps(chunk.Position, len(chunk.Tokens))...)
		for i, mask := range w.layout.masks {
			if p.oneLayer {
				var used bool
				if mask.group, used = only.groups[i]; !used {
					continue
				}
			}
			span := chunk.span()
			span.Pages, span.Window = chunk.Cache.Pages(mask.group), mask.window
			if variant.Window > 0 && (mask.window == 0 || variant.Window < mask.window) {
				span.Window = variant.Window
			}
			p.spans[i] = append(p.spans[i], span)
		}
	}
	p.buffers = views(w.buffers, 0, len(p.tokens))
	for i, r := range w.layout.Rotations {
		angles := w.hostAngles[:0]
		for _, chunk := range chunks {
			for row := range chunk.Tokens {
				position := chunk.span().PositionOf(row)
				angles = appendAngles(angles, variant.Frequencies[i], position, r.Amplitude(position))
			}
		}
		variant.Backend.Upload(p.buffers[r.angles], angles)
	}
	return p
}

func views(buffers []kernels.Buffer, from, to int) []kernels.Buffer {
	narrowed := make([]kernels.Buffer, len(buffers))
	for i, buffer := range buffers {
		narrowed[i] = buffer.Rows(from, to)
	}
	return narrowed
}

// appendAngles adds a position's cosines and then its sines. dst has room for them.
func appendAngles(dst, frequencies []float32, position int, amplitude float32) []float32 {
	row := dst[len(dst) : len(dst)+2*len(frequencies)]
	for pair, frequency := range frequencies {
		sin, cos := stablemath.SinCos(float64(float32(float32(position) * frequency)))
		row[pair], row[len(frequencies)+pair] = float32(cos)*amplitude, float32(sin)*amplitude
	}
	return dst[:len(dst)+len(row)]
}
