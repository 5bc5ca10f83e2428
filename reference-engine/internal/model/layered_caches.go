package model

import (
	"fmt"

	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels"
	"github.com/inferdiff/inferdiff/reference-engine/internal/nn/pass"
	"github.com/inferdiff/inferdiff/reference-engine/internal/state"
)

// layerCaches is what one layer remembers of a sweep's strands.
type layerCaches struct {
	pool *state.Pool
	of   map[*strand]*state.Cache
	// lasting is set if later layers read them too, and filled once their own layer is done.
	lasting, filled bool
}

func newLayerCaches(backend kernels.Backend, layout state.Layout, lasting bool) *layerCaches {
	return &layerCaches{pool: state.NewPool(backend, layout), of: map[*strand]*state.Cache{}, lasting: lasting}
}

// begin makes room for a batch, and returns its chunks.
func (c *layerCaches) begin(b *batch) ([]pass.Chunk, error) {
	chunks := make([]pass.Chunk, len(b.parts))
	for i, p := range b.parts {
		if !c.filled {
			if err := c.cacheOf(p.strand).Extend(len(p.tokens())); err != nil {
				return nil, fmt.Errorf("growing the key-value cache: %w", err)
			}
		}
		chunks[i] = pass.Chunk{Cache: c.of[p.strand], Position: p.from, Tokens: p.tokens()}
	}
	return chunks, nil
}

func (c *layerCaches) cacheOf(s *strand) *state.Cache {
	if c.of[s] == nil {
		if c.of[s] = c.pool.NewCache(); s.parent != nil {
			c.of[s] = c.of[s.parent].Fork(s.shared)
		}
		c.of[s].KeepSnapshots(s.forks)
	}
	return c.of[s]
}

// end lets go of what only a batch and those before it needed.
func (c *layerCaches) end(b *batch) {
	if c.lasting {
		return
	}
	for _, s := range b.finished {
		c.of[s].Truncate(0)
	}
}

func (c *layerCaches) close() {
	for _, cache := range c.of {
		cache.Truncate(0)
	}
	c.pool.Close()
}
