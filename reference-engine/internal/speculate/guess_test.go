package speculate_test

import (
	"context"
	"math/rand/v2"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/reference-engine/checkpoint"
	"github.com/inferdiff/inferdiff/reference-engine/internal/model"
	"github.com/inferdiff/inferdiff/reference-engine/internal/model/tinymodels"
)

var _ = DescribeTable("A head that is read late guesses given tokens as it would draft them, across passes,", func(ctx context.Context, weights string) {
	source, err := checkpoint.Open(tinymodels.Path(weights))
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(source.Close)
	plain, err := model.Load(ctx, source, model.Options{Threads: 1})
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(plain.Close)
	Expect(plain.HasHead()).To(BeTrue())

	prompt, random := plain.BatchRows()-5, rand.New(rand.NewPCG(1, 0))
	tokens := make([]int32, prompt+12)
	for i := range tokens {
		tokens[i] = random.Int32N(67)
	}
	drafting := loadWithHead(ctx, weights)
	d := newHeaded(always(drafting))
	var want []int32
	for end := prompt + 1; end < len(tokens); end++ {
		draft, _ := d.after(ctx, model.Mode{}, tokens[:end])
		want = append(want, draft[0])
	}
	Expect(plain.Guess(ctx, source, tokens[:prompt], tokens[prompt:])).To(Equal(want))
	Expect(plain.Guess(ctx, source, tokens[:prompt+8], tokens[prompt+8:])).To(Equal(want[8:]))
	Expect(drafting.Guess(ctx, source, tokens[:prompt], tokens[prompt:])).To(Equal(want))

	plain.Close()
	Expect(plain.Guess(ctx, source, tokens[:1], tokens[1:])).Error().To(MatchError(model.ErrClosed))
},
	Entry("in a hybrid's folder", "qwen3_5/safetensors"),
	Entry("in a GGUF file with latent attention", "glm4moelite/model.gguf"),
)
