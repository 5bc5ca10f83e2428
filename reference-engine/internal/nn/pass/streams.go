package pass

import (
	"cmp"

	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels"
)

// Streams are the several residual streams of a model with hyper-connections.
type Streams struct {
	Count, Rounds        int // of streams, and of Sinkhorn's iteration
	Epsilon, NormEpsilon float32
	// Values has the streams side by side. Mix lasts from before a block until after it: see kernels.Streams.
	Values, Normalized, Mix Buffer
}

// Mixer decides from the streams how one block reads and writes them. Loading sets its weights.
type Mixer struct {
	*Linear
	Scales, Bases kernels.Buffer
}

// SplitStream sets each of the streams to Stream.
func (p *Pass) SplitStream(s Streams) {
	width := p.buffers[Stream].Width()
	p.Copy(s.Values, Stream, kernels.Runs{Count: s.Count, Len: width, ToStep: width})
}

// ReadStreams sets Stream to the input of a block. Servers work the mix out in float32, from weights that they never quantize.
func (p *Pass) ReadStreams(s Streams, m *Mixer) {
	backend, mix := p.variant.Backend, p.buffers[s.Mix]
	p.NormalizeBare(s.Normalized, s.Values, p.buffers[s.Values].Width(), s.NormEpsilon)
	backend.Linear(mix, p.buffers[s.Normalized], m.Weights, nil)
	backend.Sinkhorn(mix, m.Scales, m.Bases, s.Count, s.Rounds, s.Epsilon)
	backend.ReadStreams(p.buffers[Stream], p.buffers[s.Values], mix)
	p.round(p.buffers[Stream], p.variant.Precision.Residual)
}

// WriteStreams is AddResidual for the block that ReadStreams came before.
func (p *Pass) WriteStreams(s Streams, update Buffer, scale float32) {
	p.scale(p.buffers[update], scale*cmp.Or(p.variant.Settings.ResidualScale, 1))
	p.round(p.buffers[s.Mix], p.variant.Precision.Residual) // as transformers does
	p.variant.Backend.WriteStreams(p.buffers[s.Values], p.buffers[update], p.buffers[s.Mix])
	p.round(p.buffers[s.Values], p.variant.Precision.Residual)
}

// JoinStreams sets Stream to the mean of the streams. It overwrites spare, which is as wide.
func (p *Pass) JoinStreams(s Streams, spare Buffer) {
	width := p.buffers[Stream].Width()
	p.Copy(Stream, s.Values, kernels.Runs{Len: width})
	for stream := 1; stream < s.Count; stream++ {
		p.Copy(spare, s.Values, kernels.Runs{Len: width, From: stream * width})
		p.Add(Stream, spare)
	}
	p.Scale(Stream, 1/float32(s.Count))
	p.round(p.buffers[Stream], p.variant.Precision.Residual)
}
