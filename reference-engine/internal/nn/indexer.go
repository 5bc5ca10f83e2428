package nn

import (
	"fmt"
	"slices"
	"strings"

	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels"
	"github.com/inferdiff/inferdiff/reference-engine/internal/nn/pass"
)

// Indexer describes DeepSeek's sparse attention (DSA), in which a few small heads choose the keys that a token sees.
type Indexer struct {
	// Shared has, for each layer, whether it uses the selection of the last layer that has made one.
	Shared []bool

	heads, size    int
	neighbours     bool // RoPE pairs neighbouring elements
	pooled         bool
	pools, poolLen int // what a token selects
	selected       *pass.Selected
}

// ReadIndexer reads an indexer of single keys. neighbours is how its RoPE pairs elements unless config.json says.
func (b *Builder) ReadIndexer(neighbours bool) *Indexer {
	x := b.readIndexer(1)
	x.neighbours = b.Flag("indexer_rope_interleave", "", neighbours)
	return x
}

// ReadPooledIndexer reads GLM-5.3-Flash's indexer, which has no RoPE, and selects whole pools of keys.
func (b *Builder) ReadPooledIndexer() *Indexer {
	b.Ignore("indexer_rope_interleave")
	b.Refuse("index_kpool_compress", "", true, "pooling keys in another way")
	// Without the unfinished pool, the first tokens would see nothing.
	b.Refuse("index_kpool_always_select_tail", "attention.indexer.kpool_select_tail", true, "leaving out the unfinished pool")
	x := b.readIndexer(b.Size("index_kpool", "attention.indexer.kpool", 16))
	x.pooled = true
	return x
}

func (b *Builder) readIndexer(poolLen int) *Indexer {
	b.Ignore("index_share_for_mtp_iteration")
	x := &Indexer{
		Shared:  b.sharedSelections(),
		heads:   b.Size("index_n_heads", "attention.indexer.head_count", Required),
		size:    b.Size("index_head_dim", "attention.indexer.key_length", Required),
		poolLen: poolLen,
	}
	keys := b.Size("index_topk", "attention.indexer.top_k", Required)
	x.pools = max(1, min(keys, b.ContextLength)/poolLen)
	if keys%poolLen != 0 {
		b.Failf("the indexer cannot select %d keys in whole pools of %d", keys, poolLen)
	}
	if x.size%4 != 0 || x.size > kernels.MaxHeadSize {
		b.Failf("the indexer's head size %d is not a multiple of 4 up to %d", x.size, kernels.MaxHeadSize)
	}
	return x
}

// sharedSelections knows config.json's three spellings, of which the first that is present counts.
func (b *Builder) sharedSelections() []bool {
	shared := make([]bool, b.LayerCount)
	ShareSelections(shared, max(1, b.Count("index_topk_freq", "", 1)), b.Count("index_skip_topk_offset", "", 2))
	read := func(key string, kinds []string, full, borrowed string) {
		for layer := range shared {
			if layer >= len(kinds) || kinds[layer] != full && kinds[layer] != borrowed {
				b.Failf("%s does not give layer %d the value %s or %s", key, layer, full, borrowed)
				return
			}
			shared[layer] = kinds[layer] == borrowed
		}
	}
	const pattern, types, ggufTypes = "index_topk_pattern", "indexer_types", "attention.indexer.types"
	switch b.Ignore(pattern); {
	case b.Has("", ggufTypes):
		read(b.key("", ggufTypes), texts(b.Numbers("", ggufTypes)), "1", "0")
	case b.Has(types, ""):
		read(b.key(types, ""), texts(b.List(types)), "full", "shared")
	case b.Has(pattern, ""):
		if letters, isText := b.document.values.String(b.key(pattern, "")); isText {
			read(b.key(pattern, ""), strings.Split(letters, ""), "F", "S")
		} else {
			read(b.key(pattern, ""), texts(b.List(pattern)), "full", "shared")
		}
	}
	return shared
}

func texts[T any](values []T) (all []string) {
	for _, value := range values {
		all = append(all, fmt.Sprint(value))
	}
	return all
}

// ShareSelections lets the first few layers select for themselves, and after them one in every period.
func ShareSelections(shared []bool, period, leading int) {
	for layer := range shared {
		shared[layer] = max(0, layer-leading+1)%period != 0
	}
}

type indexer struct {
	size                      int
	key, gate, query, weights pass.Projection
	keyNorm                   pass.LayerNorm
	rotation                  *pass.Rotation // may be nil
	pooling                   *pass.Pooling  // may be nil
	cache                     pass.KeyCache
}

// indexer declares a layer's indexer, which is nil if it shares another's, and returns where the selection is.
func (b *Builder) indexer(m Latent, s *scratch) (*indexer, *pass.Selected) {
	options, prefix := m.Indexer, Name{"self_attn.indexer.", "indexer"}
	switch {
	case m.queryRank == 0:
		b.Failf("an indexer needs the queries' latent, but %s is missing", b.key("q_lora_rank", "attention.q_lora_rank"))
	case m.rotatedSize > options.size:
		b.Failf("RoPE cannot turn %d of the %d values in a head of the indexer", m.rotatedSize, options.size)
	case options.Shared[b.Index] && options.selected == nil:
		b.Failf("layer %d shares an indexer's selection, but none comes before it", b.Index)
	}
	if options.Shared[b.Index] {
		b.IgnoreTensors(b.pick(prefix.within(b.layer)) + "*") // Older llama.cpp wanted them in every layer.
		return nil, options.selected
	}
	switch {
	case !slices.Contains(options.Shared, true):
		options.selected = &pass.Selected{Pools: s.buffer(options.pools), PoolLen: options.poolLen}
	case options.selected == nil:
		options.selected = &pass.Selected{Pools: s.layout.Kept(options.pools), PoolLen: options.poolLen}
	}

	project := func(name Name, outputs, inputs int, stored storage) pass.Projection {
		return pass.Projection{Linear: b.linear(name.within(prefix), outputs, inputs, stored), Out: s.buffer(outputs)}
	}
	var rotated storage
	if options.neighbours && m.rotatedSize > 0 {
		rotated.row = pairedNeighbours(options.size, 0, m.rotatedSize)
	}
	x := &indexer{
		size: options.size, rotation: b.rotation(m.rope), cache: s.layout.KeyCache(options.size),
		keyNorm: pass.LayerNorm{Epsilon: 1e-6},
		key:     project(Name{"wk", ".attn_k"}, options.size, b.HiddenSize, rotated),
		query:   project(Name{"wq_b", ".attn_q_b"}, options.heads*options.size, m.queryRank, rotated),
		weights: project(Name{"weights_proj", ".proj"}, options.heads, b.HiddenSize, storage{}),
	}
	norm := Name{"k_norm", ".k_norm"}.within(prefix)
	b.buffer(&x.keyNorm.Weights, norm.suffixed(".weight"), 1, x.size, small{element: rotated.row})
	b.buffer(&x.keyNorm.Bias, norm.suffixed(".bias"), 1, x.size, small{element: rotated.row})
	if options.pooled {
		x.pooling = &pass.Pooling{Keys: s.layout.KeyCache(x.size), Gates: s.layout.KeyCache(x.size)}
		gate := Name{"index_kpool_compress_gate", "_compressor_gate"}
		x.gate = project(gate, x.size, b.HiddenSize, storage{bare: !b.hasTensor(gate.within(prefix).suffixed(".weight"))})
		bias := Name{"index_kpool_compress_ape", "_compressor_ape.weight"}.within(prefix)
		b.buffer(&x.pooling.Bias, bias, options.poolLen, x.size, small{shape: []int{options.poolLen, x.size}})
	}
	return x, options.selected
}

func (x *indexer) remember(p *pass.Pass, in pass.Buffer) {
	p.Project(in, x.key)
	p.Standardize(x.key.Out, &x.keyNorm)
	x.rotate(p, x.key.Out)
	if x.pooling != nil {
		p.Project(in, x.gate)
		p.Pool(x.pooling, x.key.Out, x.gate.Out)
	}
	p.StoreIndexKeys(x.cache, x.key.Out)
}

// choose leaves out the constant factors of the scores, which cannot change their order.
func (x *indexer) choose(p *pass.Pass, selected *pass.Selected, in, queryLatent pass.Buffer) {
	p.Project(queryLatent, x.query)
	x.rotate(p, x.query.Out)
	p.Project(in, x.weights)
	p.Select(selected, x.query.Out, x.weights.Out, x.cache)
}

func (x *indexer) rotate(p *pass.Pass, heads pass.Buffer) {
	if x.rotation != nil {
		p.Rotate(heads, x.rotation, x.size, 0)
	}
}
