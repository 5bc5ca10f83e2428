package nn

import (
	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels"
	"github.com/inferdiff/inferdiff/reference-engine/internal/nn/pass"
)

const maxSinkhornRounds = 1 << 10

// HyperConnections (mHC) replace the residual stream by several, which start as the embedding and end as their mean.
type HyperConnections struct{ streams pass.Streams }

// HyperConnections reads their settings, and makes room for the streams.
func (b *Builder) HyperConnections() HyperConnections {
	s := pass.Streams{
		Count:       b.Size("hc_mult", "hyper_connection.count", Required),
		Rounds:      b.Size("hc_sinkhorn_iters", "hyper_connection.sinkhorn_iterations", Required),
		Epsilon:     float32(b.Positive("hc_eps", "hyper_connection.epsilon", Required)),
		NormEpsilon: b.NormEpsilon,
	}
	if s.Count > kernels.MaxStreams || s.Rounds > maxSinkhornRounds {
		b.Failf("%d residual streams with %d Sinkhorn rounds exceed the limits of %d and %d", s.Count, s.Rounds, kernels.MaxStreams, maxSinkhornRounds)
	}
	layout := b.network.Layout
	s.Values, s.Mix, s.Normalized = layout.Kept(s.Count*b.HiddenSize), layout.Kept((2+s.Count)*s.Count), layout.Buffer(s.Count*b.HiddenSize)
	return HyperConnections{s}
}

// hyperConnection joins one block to the streams. While the block runs, pass.Stream holds its input.
type hyperConnection struct {
	streams     pass.Streams
	mixer       pass.Mixer
	first, last bool // of the model
}

// Connect makes a layer whose two blocks read and write the streams. Every layer of the model must be made so.
func (b *Builder) Connect(h HyperConnections, attention, feedForward Residual) Layer {
	attention.connection, feedForward.connection = b.hyperConnection(h.streams, "hc_attn_"), b.hyperConnection(h.streams, "hc_ffn_")
	attention.connection.first, feedForward.connection.last = b.Index == 0, b.Index == b.LayerCount-1
	return Layer{attention, feedForward}
}

func (b *Builder) hyperConnection(s pass.Streams, prefix string) *hyperConnection {
	c, width := &hyperConnection{streams: s}, (2+s.Count)*s.Count
	c.mixer.Linear = b.linear(Name{prefix + "fn", prefix + "fn"}, width, s.Count*b.HiddenSize, storage{bare: true})
	b.buffer(&c.mixer.Bases, Name{prefix + "base", prefix + "base.weight"}, 1, width, small{})
	// There is one scale for reading, one for writing and one for the matrix.
	b.buffer(&c.mixer.Scales, Name{prefix + "scale", prefix + "scale.weight"}, 1, width,
		small{shape: []int{3}, element: func(index int) int { return min(index/s.Count, 2) }})
	return c
}

func (c *hyperConnection) read(p *pass.Pass) {
	if c.first {
		p.SplitStream(c.streams)
	}
	p.ReadStreams(c.streams, &c.mixer)
}

func (c *hyperConnection) write(p *pass.Pass, update pass.Buffer, scale float32) {
	if p.WriteStreams(c.streams, update, scale); c.last {
		p.JoinStreams(c.streams, update)
	}
}
