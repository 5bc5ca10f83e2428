package model_test

import (
	"context"
	"math/rand/v2"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/reference-engine/internal/model"
	"github.com/inferdiff/inferdiff/reference-engine/internal/model/tinymodels"
)

// tracked is a sequence, and the tokens that it holds.
type tracked struct {
	*model.Sequence
	tokens []int32
}

// randomInput returns a few tokens, which may end in a tree.
func randomInput(random *rand.Rand) (input model.Input) {
	for range 1 + random.IntN(14) {
		input.Tokens = append(input.Tokens, random.Int32N(67))
	}
	for node := range random.IntN(2) * random.IntN(len(input.Tokens)+1) {
		input.Parents = append(input.Parents, node-1-random.IntN(2)*random.IntN(node+1))
	}
	input.LogitsFrom = random.IntN(len(input.Tokens) - len(input.Parents) + 1)
	return input
}

// lineage returns the tokens that lead to one of an input's, itself included, and the nodes among them.
func lineage(input model.Input, index int) (tokens []int32, nodes []int) {
	chain := len(input.Tokens) - len(input.Parents)
	for ; index >= chain; index = chain + input.Parents[index-chain] {
		tokens, nodes = slices.Insert(tokens, 0, input.Tokens[index]), slices.Insert(nodes, 0, index-chain)
	}
	return slices.Concat(input.Tokens[:index+1], tokens), nodes
}

var _ = Describe("Random forks, truncations, trees, batches and failures give the bits of one plain run", func() {
	for _, weights := range append(tinymodels.Unusual(), "qwen3/safetensors") {
		It("of "+weights, func(ctx context.Context) {
			m, random := load(tiny(weights), model.Options{Threads: 1}), rand.New(rand.NewPCG(1, 0))
			first := &tracked{m.NewSequence(model.Mode{}), someTokens(115)} // soon to cross the end of a page
			first.KeepSnapshots([]int{110})
			extend(m, first.Sequence, first.tokens, len(first.tokens))
			all := []*tracked{first}
			for round := range 12 {
				cut := all[random.IntN(len(all))]
				length := max(110, cut.Len()-random.IntN(12))
				reach := cut.Reach(length)
				Expect(reach).To(And(BeNumerically(">=", 110), BeNumerically("<=", length)))
				if len(all) < 3 {
					all = append(all, &tracked{cut.Fork(length), slices.Clone(cut.tokens[:reach])})
				} else {
					cut.tokens = cut.tokens[:cut.Truncate(length)]
				}

				feeds, got := make([]model.Feed, len(all)), make([][][]float32, len(all))
				for i, s := range all {
					s.KeepSnapshots([]int{110, s.Len() + random.IntN(9)})
					feeds[i] = model.Feed{Sequence: s.Sequence, Input: randomInput(random)}
					feeds[i].Visit = func(_ int, logits []float32) { got[i] = append(got[i], slices.Clone(logits)) }
				}
				if round%3 == 0 { // This pass fails after its last layer, with other tokens.
					spoiled := slices.Clone(feeds)
					for i := range spoiled {
						spoiled[i].Input = model.Input{Tokens: someTokens(5), Visit: func(int, []float32) { panic("stop") }}
					}
					Expect(func() { _ = m.Forward(ctx, spoiled...) }).To(PanicWith("stop"))
				}
				Expect(m.Forward(ctx, feeds...)).To(Succeed())

				for i, s := range all {
					input := feeds[i].Input
					last := len(input.Tokens) - 1 - random.IntN(len(input.Parents)+1)
					added, path := lineage(input, last)
					start := len(s.tokens) + len(added) - len(path)
					if s.tokens = append(s.tokens, added...); last >= input.LogitsFrom {
						plain := m.NewSequence(model.Mode{})
						expectSameBits(got[i][last-input.LogitsFrom:][:1], extend(m, plain, s.tokens, len(s.tokens)-1))
						plain.Release()
					}
					if len(input.Parents) > 0 {
						s.KeepPath(start, path)
					}
					Expect(s.Len()).To(BeNumerically(">=", start))
					s.tokens = s.tokens[:s.Len()]
				}
			}
			for _, s := range all {
				s.Release()
			}
			Expect(m.CacheBytesWith(0, 0)).To(BeZero())
		})
	}
})
