package nn

import "github.com/inferdiff/inferdiff/reference-engine/internal/nn/pass"

// scratch hands out buffers that differ from one another, and from a block's input.
type scratch struct {
	layout *pass.Layout
	live   []pass.Buffer
}

func (b *Builder) newScratch(in pass.Buffer) *scratch {
	return &scratch{b.network.Layout, []pass.Buffer{in}}
}

func (s *scratch) buffer(width int) pass.Buffer {
	s.live = append(s.live, s.layout.Buffer(width, s.live...))
	return s.live[len(s.live)-1]
}
