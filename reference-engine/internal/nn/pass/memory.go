package pass

import (
	"slices"

	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels"
	"github.com/inferdiff/inferdiff/reference-engine/internal/state"
)

// layerMemory is what one layer remembers of a sequence, for passes through that layer alone.
type layerMemory struct {
	state.Layout
	groups map[int]int // its group of pages for each mask that it uses
	owner  int         // the layer whose memory this is
}

// place says where something is in the memory of the whole model, and in that of its own layer.
type place struct{ inModel, inLayer state.Place }

func (p *Pass) find(at place) state.Place {
	if p.oneLayer {
		return at.inLayer
	}
	return at.inModel
}

// StartLayer makes the caches and states that follow belong to the next layer.
func (l *Layout) StartLayer() {
	l.layers = append(l.layers, &layerMemory{groups: map[int]int{}, owner: len(l.layers)})
}

func (l *Layout) lastLayer() *layerMemory {
	if len(l.layers) == 0 {
		l.StartLayer()
	}
	return l.layers[len(l.layers)-1]
}

// OfLayer returns the memory that one layer uses, and the layer that writes it: itself, unless it has called Share.
func (l *Layout) OfLayer(layer int) (memory state.Layout, owner int) {
	return l.layers[layer].Layout, l.layers[layer].owner
}

// Cache is one attention layer's keys and values.
type Cache struct {
	place
	mask, headSize int
	memory         *layerMemory
}

// mask is what layers must have in common to share their spans.
type mask struct{ group, window int }

// Cache adds an attention layer in which a token sees so many positions, its own included, or all if window is 0.
func (l *Layout) Cache(heads, headSize, window int) Cache {
	return l.cache(kernels.PageShape{Heads: heads, HeadSize: headSize}, window)
}

func (l *Layout) cache(shape kernels.PageShape, window int) Cache {
	memory := l.lastLayer()
	at := place{l.State.Add(shape), memory.Add(shape)}
	m := mask{at.inModel.Group, window}
	if !slices.Contains(l.masks, m) {
		l.masks = append(l.masks, m)
	}
	c := Cache{at, slices.Index(l.masks, m), shape.HeadSize, memory}
	memory.groups[c.mask] = at.inLayer.Group
	return c
}

// Share lets the present layer, which must remember nothing itself, read an earlier layer's cache.
func (l *Layout) Share(c Cache) { l.layers[len(l.layers)-1] = c.memory }

// layer returns the index of a cache in its pages.
func (p *Pass) layer(c Cache) int { return p.find(c.place).Layer }
