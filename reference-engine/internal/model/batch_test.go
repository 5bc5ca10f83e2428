package model_test

import (
	"context"
	"math"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/reference-engine/internal/model"
)

var _ = DescribeTableSubtree("In a batch,", func(weights string, mode model.Mode) {
	var m *model.Model
	BeforeEach(func() { m = load(tiny(weights), model.Options{Threads: 2}) })
	after := func(tokens []int32) *model.Sequence {
		seq := m.NewSequence(mode)
		extend(m, seq, tokens, len(tokens))
		return seq
	}
	alone := func(tokens []int32, from int) [][]float32 { return extend(m, m.NewSequence(mode), tokens, from) }
	into := func(rows *[][]float32) func(int, []float32) {
		return func(_ int, logits []float32) { *rows = append(*rows, slices.Clone(logits)) }
	}

	It("each sequence gets the bits that it gets alone", func(ctx context.Context) {
		shapes := []struct{ held, added, logitsFrom int }{{140, 1, 0}, {0, 70, 69}, {120, 50, 50}, {5, 60, 3}}
		var feeds []model.Feed
		got := make([][][]float32, len(shapes))
		for i, s := range shapes {
			text := someTokens(300)[i:]
			feeds = append(feeds, model.Feed{Sequence: after(text[:s.held]), Input: model.Input{
				Tokens: text[s.held:][:s.added], LogitsFrom: s.logitsFrom, Visit: into(&got[i]),
			}})
		}
		Expect(m.Forward(ctx, feeds...)).To(Succeed())
		for i, s := range shapes {
			text := someTokens(300)[i:][:s.held+s.added+1]
			expectSameBits(slices.Concat(got[i], extend(m, feeds[i].Sequence, text[len(text)-1:], 0)), alone(text, s.held+s.logitsFrom))
		}
	})

	DescribeTable("each node of a tree gets the bits of its path, which can be kept", func(ctx context.Context, length int) {
		prefix, nodes := someTokens(length), someTokens(50)[20:]
		parents := []int{model.Root, model.Root, 0, 1, 1, 4, 2, 5}
		for node := len(parents); node < len(nodes); node++ {
			parents = append(parents, node-1-node%3)
		}
		pathTo := func(node int) (path []int, text []int32) {
			for ; node != model.Root; node = parents[node] {
				path, text = slices.Insert(path, 0, node), slices.Insert(text, 0, nodes[node])
			}
			return path, slices.Concat(prefix, text)
		}
		var got [][]float32
		seq := after(prefix[:length-3])
		input := model.Input{Tokens: slices.Concat(prefix[length-3:], nodes), Parents: parents, LogitsFrom: 2, Visit: into(&got)}
		Expect(m.Forward(ctx, model.Feed{Sequence: seq, Input: input})).To(Succeed())
		for node := model.Root; node < len(nodes); node++ {
			_, text := pathTo(node)
			expectSameBits(got[node+1:][:1], alone(text, len(text)-1))
		}
		path, text := pathTo(len(nodes) - 1)
		seq.KeepPath(length, path)
		expectSameBits(extend(m, seq, []int32{7}, 0), alone(append(text, 7), len(text)))
	},
		EntryDescription("after %d tokens"), Entry(nil, 3), Entry(nil, 110), Entry(nil, 126), Entry(nil, 128),
	)
},
	Entry("exactly,", "qwen3/safetensors", model.Mode{}),
	Entry("with a short window and a q4_0 cache,", "qwen3/safetensors", model.Mode{Window: 5, Cache: model.CacheQ4}),
	Entry("with the model's own window, and queries that grow,", "mistral3/safetensors", model.Mode{}),
	Entry("with an indexer,", "glmmoedsa/safetensors", model.Mode{}),
	Entry("with an indexer that starts to select within the tree,", "deepseek32/safetensors", model.Mode{}),
)

var _ = It("errs more with each smaller cache type", func() {
	m := load(tiny("qwen3/safetensors"), model.Options{})
	exact, last := logitsOf(m, model.Exact, someTokens(60)), 0.0
	for _, cache := range []model.CacheType{model.CacheF16, model.CacheQ8, model.CacheQ4} {
		var total float64
		for position, row := range extend(m, m.NewSequence(model.Mode{Cache: cache}), someTokens(60), 0) {
			for id, logit := range row {
				total += math.Abs(float64(logit - exact[position][id]))
			}
		}
		Expect(total).To(BeNumerically(">", 4*last), "with %s", cache)
		last = total
	}
})
