package pass

import (
	"cmp"
	"slices"

	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels"
)

// KeyCache is a layer's keys, one for all heads, with no values beside them. No control gives it a Hadamard
// transform, since llama.cpp quantizes a latent as it is.
type KeyCache struct{ cache Cache }

// KeyCache adds such a layer. If attention reads it, the start of a key is its value.
func (l *Layout) KeyCache(size int) KeyCache {
	return KeyCache{l.cache(kernels.PageShape{Heads: 1, HeadSize: size, KeysOnly: true}, 0)}
}

// StoreKeys puts the rows' keys in a cache. It overwrites them.
func (p *Pass) StoreKeys(c KeyCache, keys Buffer) {
	p.round(p.buffers[keys], p.variant.Precision.Cache)
	p.storeExactly(c, keys)
}

func (p *Pass) storeExactly(c KeyCache, keys Buffer) {
	p.variant.Backend.Store(p.buffers[keys], p.buffers[keys], p.layer(c.cache), p.spans[c.cache.mask])
}

// AttendLatent is Attend for a KeyCache. selection may be nil.
func (p *Pass) AttendLatent(out, query Buffer, c KeyCache, scale float64, selection *Selected) {
	p.round(p.buffers[query], p.variant.Precision.Query)
	softmax := kernels.Softmax{Scale: scale * float64(cmp.Or(p.variant.Settings.AttentionScale, 1))}
	p.variant.Backend.Attend(p.buffers[out], p.buffers[query], p.layer(c.cache), softmax, p.selectingSpans(c, selection))
}

// Selected holds, for each row, the pools of positions that an indexer has chosen. See kernels.Selection.
type Selected struct {
	Pools   Buffer
	PoolLen int
}

// selects is false where an imitated bug has put a window in the place of the selection.
func (p *Pass) selects() bool { return p.variant.Window == 0 }

func (p *Pass) selectingSpans(c KeyCache, selection *Selected) []kernels.Span {
	if selection == nil || !p.selects() {
		return p.spans[c.cache.mask]
	}
	spans, first := slices.Clone(p.spans[c.cache.mask]), 0
	for i, span := range spans {
		spans[i].Selection = &kernels.Selection{PoolLen: selection.PoolLen, Pools: p.buffers[selection.Pools].Rows(first, first+span.Rows)}
		first += span.Rows
	}
	return spans
}

// LayerNorm is a norm that subtracts the mean, and has a bias. Loading sets both vectors.
type LayerNorm struct {
	Weights, Bias kernels.Buffer
	Epsilon       float32
}

// Standardize applies a LayerNorm to each row.
func (p *Pass) Standardize(x Buffer, norm *LayerNorm) {
	p.variant.Backend.Standardize(p.buffers[x], norm.Weights, norm.Bias, norm.Epsilon)
}

// Pooling is how an indexer makes one key of several. It caches what it pools, since a sequence may be cut anywhere.
type Pooling struct {
	Keys, Gates KeyCache
	Bias        kernels.Buffer // a row for each position of a pool; loading sets it
}

// Pool replaces the key of each row that ends a pool by the pool's key, and the others by zeros.
func (p *Pass) Pool(pooling *Pooling, keys, gates Buffer) {
	p.storeExactly(pooling.Keys, keys)
	p.storeExactly(pooling.Gates, gates)
	p.variant.Backend.Pool(p.buffers[keys], pooling.Bias, p.layer(pooling.Keys.cache), p.layer(pooling.Gates.cache), p.spans[pooling.Keys.cache.mask])
}

// indexing returns the pass as an indexer computes in it. A GPU server's has queries and keys of FP8, whatever its cache's type.
func (p *Pass) indexing() *Pass {
	indexer := *p
	if precision := &indexer.variant.Precision; precision.Residual == kernels.BFloat16 {
		precision.Cache, precision.Query = kernels.Float8, kernels.Float8
	}
	return &indexer
}

// StoreIndexKeys is StoreKeys for the cache that Select reads.
func (p *Pass) StoreIndexKeys(c KeyCache, keys Buffer) { p.indexing().StoreKeys(c, keys) }

// Select chooses each row's pools, by an indexer's queries and the weights of their heads. It overwrites queries.
func (p *Pass) Select(selection *Selected, queries, weights Buffer, c KeyCache) {
	if !p.selects() {
		return
	}
	p.round(p.buffers[queries], p.indexing().variant.Precision.Query)
	p.variant.Backend.Select(p.buffers[queries], p.buffers[weights], p.layer(c.cache), p.selectingSpans(c, selection))
}
