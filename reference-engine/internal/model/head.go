package model

import (
	"context"
	"slices"

	"github.com/inferdiff/inferdiff/reference-engine/checkpoint"
	"github.com/inferdiff/inferdiff/reference-engine/internal/nn"
	"github.com/inferdiff/inferdiff/reference-engine/internal/nn/pass"
	"github.com/inferdiff/inferdiff/reference-engine/internal/state"
)

// Head returns the model's MTP head, or nil unless Options.Head was set. It is a model with sequences of its own, whose
// every Input has Previous and no tree. It takes turns with this one, and is closed with it.
func (m *Model) Head() *Model { return m.head }

func (m *Model) newHead(network *nn.Network) *Model {
	return &Model{
		network: network, backend: m.backend, pages: state.NewPool(m.backend, network.Layout.State),
		mutex: m.mutex, hostLogits: m.hostLogits, variants: map[Mode]pass.Variant{},
	}
}

func (m *Model) fillHead(ctx context.Context, source *checkpoint.Checkpoint, options Options) error {
	if m.head == nil {
		return nil
	}
	return m.head.fill(ctx, source, Options{CacheTokens: options.CacheTokens})
}

// forEachChunk goes through the feeds' tokens in the order of a pass's rows.
func forEachChunk(feeds []Feed, do func(feed Feed, from, to int)) {
	for _, feed := range feeds {
		do(feed, 0, feed.LogitsFrom)
	}
	for _, feed := range feeds {
		do(feed, feed.LogitsFrom, len(feed.Tokens))
	}
}

func (m *Model) uploadPrevious(p *pass.Pass, feeds []Feed) {
	values := make([]float32, 0, p.Len()*m.network.HiddenSize)
	forEachChunk(feeds, func(feed Feed, from, to int) {
		for _, previous := range feed.Previous[from:to] {
			values = append(values, previous...)
		}
	})
	m.backend.Upload(m.network.PreviousStates(p), values)
}

// keepStates gives the sequences the final state of every row, so that the head can read a prefix that has come from
// the cache. It returns the rows whose logits are wanted.
func (m *Model) keepStates(p *pass.Pass, feeds []Feed) (*pass.Pass, error) {
	width := m.network.HiddenSize
	values := make([]float32, p.Len()*width)
	if err := m.backend.Download(values, m.network.FinalStates(p)); err != nil {
		return nil, err
	}
	forEachChunk(feeds, func(feed Feed, from, to int) {
		for range to - from {
			feed.Sequence.states, values = append(feed.Sequence.states, slices.Clone(values[:width])), values[width:]
		}
	})
	unwanted := 0
	for _, feed := range feeds {
		unwanted += feed.LogitsFrom
	}
	return p.Rows(unwanted, p.Len()), nil
}

// stateBytesWith returns the size of the states that all sequences would keep with so many more tokens.
func (m *Model) stateBytesWith(tokens int) int64 {
	if m.head == nil {
		return 0
	}
	return m.pages.PositionsWith(tokens) * 4 * int64(m.network.HiddenSize)
}

// AlongPath reduces the states of a sequence and of the tree that follows its first start tokens to those of one path.
func AlongPath(states [][]float32, start int, nodes []int) [][]float32 {
	kept := append(make([][]float32, 0, start+len(nodes)), states[:start]...)
	for _, node := range nodes {
		kept = append(kept, states[start+node])
	}
	return kept
}
