package model_test

import (
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels"
	"github.com/inferdiff/inferdiff/reference-engine/internal/model"
)

var _ = Describe("Latent attention", func() {
	It("caches only the latent, and the keys of each indexer", func() {
		const latents, indexKeys = 3 * (32 + 8), 2 * 12
		m := load(tiny("glmmoedsa/safetensors"), model.Options{})
		Expect(m.CacheBytesWith(kernels.PageLen, 0)).To(BeEquivalentTo(kernels.PageLen * (latents + indexKeys) * 4))
	})

	It("drops a key from the first token that has too many", func() {
		sparse := logitsOf(load(tiny("glmmoedsa/safetensors"), model.Options{}), model.Exact, someTokens(25))
		dense := logitsOf(load(withConfig("glmmoedsa", `{"index_topk": 2048}`), model.Options{}), model.Exact, someTokens(25))
		expectSameBits(sparse[:24], dense[:24])
		Expect(distances(sparse, dense)[24]).To(BeNumerically(">", 1e-3))
	})

	It("drops a pool only once one too many is whole", func() {
		const seen = 32 + 3
		sparse := logitsOf(load(tiny("glm5_next/model.gguf"), model.Options{}), model.Exact, someTokens(seen+1))
		all := withMetadata("glm5_next", "glm5-next.attention.indexer.top_k", uint32(2048))
		dense := logitsOf(load(all, model.Options{}), model.Exact, someTokens(seen+1))
		expectSameBits(sparse[:seen], dense[:seen])
		Expect(distances(sparse, dense)[seen]).To(BeNumerically(">", 1e-3))
	})

	It("sees an imitated bug's window in the place of its selection", func() {
		windowed := func(path string) [][]float32 {
			m := load(path, model.Options{})
			return extend(m, m.NewSequence(model.Mode{Window: 10}), someTokens(60), 0)
		}
		expectSameBits(windowed(tiny("glmmoedsa/safetensors")), windowed(withConfig("glmmoedsa", `{"index_topk": 2048}`)))
	})

	DescribeTable("rounds an indexer's queries and keys as servers do", func(rounding model.Rounding, fp8 bool) {
		m, spy := load(tiny("glmmoedsa/safetensors"), model.Options{}), new(fp8Spy)
		seams := &model.Seams{Kernels: func(backend kernels.Backend) kernels.Backend {
			spy.Backend = backend
			return spy
		}}
		extend(m, m.NewSequence(model.Mode{Rounding: rounding, Seams: seams}), someTokens(3), 0)
		if fp8 {
			Expect(spy.widths).To(Equal(slices.Repeat([]int{12, 20 * 12}, 2)))
		} else {
			Expect(spy.widths).To(BeEmpty())
		}
	},
		Entry("to FP8 on a GPU", model.BF16, true),
		Entry("but not in llama.cpp", model.Int8, false),
	)

	DescribeTable("finds the layers that share a selection from", func(changes string) {
		expectSameModel(withConfig("glmmoedsa", changes), "glmmoedsa/safetensors")
	},
		Entry("a period", `{"indexer_types": null}`),
		Entry("letters", `{"indexer_types": null, "index_topk_freq": 1, "index_topk_pattern": "FSF"}`),
		Entry("a list", `{"indexer_types": null, "index_topk_freq": 1, "index_topk_pattern": ["full", "shared", "full"]}`),
		Entry("their types before all else", `{"index_topk_freq": 1, "index_topk_pattern": "FSS"}`),
	)

	DescribeTable("refuses, in config.json,", func(name, changes, message string) { expectRefusal(withConfig(name, changes), message) },
		EntryDescription("%[3]s"),
		Entry(nil, "deepseek3", `{"kv_lora_rank": 1024}`, "add up to at most 576"),
		Entry(nil, "deepseek3", `{"qk_rope_head_dim": 7}`, "are not even numbers"),
		Entry(nil, "deepseek3", `{"num_attention_heads": 1000000}`, "1000000 heads exceed the limit"),
		Entry(nil, "deepseek3", `{"num_attention_heads": 1000, "num_hidden_layers": 1000}`, "1000 heads exceed the limit of 65 for 1000 layers"),
		Entry(nil, "deepseek3", `{"n_routed_experts": 4096, "num_hidden_layers": 1000}`, "4096 experts exceed the limit of 131 for 1000 layers"),
		Entry(nil, "deepseek3", `{"v_head_dim": 14}`, `kv_b_proj.weight" has shape [84 32], but the configuration calls for [78 32]`),
		Entry(nil, "deepseek3", `{"mla_use_nope": true}`, "mla_use_nope is true"),
		Entry(nil, "deepseek3", `{"index_topk": 2048}`, `setting "index_topk" is not supported`),
		Entry(nil, "glmmoedsa", `{"q_lora_rank": null}`, "an indexer needs the queries' latent"),
		Entry(nil, "glmmoedsa", `{"index_head_dim": 4}`, "RoPE cannot turn 8 of the 4 values"),
		Entry(nil, "glmmoedsa", `{"index_head_dim": 10}`, "head size 10 is not a multiple of 4"),
		Entry(nil, "glmmoedsa", `{"indexer_types": ["shared", "full", "full"]}`, "layer 0 shares an indexer's selection, but none comes before it"),
		Entry(nil, "glmmoedsa", `{"indexer_types": ["full", "shared"]}`, "indexer_types does not give layer 2 the value full or shared"),
		Entry(nil, "glmmoedsa", `{"index_kpool": 4}`, `setting "index_kpool" is not supported`),
	)

	DescribeTable("refuses, in GGUF,", func(name, key string, value any, message string) {
		expectRefusal(withMetadata(name, key, value), message)
	},
		EntryDescription("%[4]s"),
		Entry(nil, "glm5_next", "glm5-next.attention.indexer.top_k", uint32(30), "cannot select 30 keys in whole pools of 4"),
		Entry(nil, "glm5_next", "glm5-next.attention.indexer.kpool_select_tail", false, "leaving out the unfinished pool is not supported"),
		Entry(nil, "deepseek3", "deepseek2.attention.key_length_mla", uint32(8), "leaves none of a head to come from the latent"),
		Entry(nil, "deepseek3", "deepseek2.expert_gating_func", uint32(1), "any router but a sigmoid is not supported"),
	)
})

// fp8Spy notes the widths of the buffers that are rounded to FP8.
type fp8Spy struct {
	kernels.Backend
	widths []int
}

func (s *fp8Spy) Round(dst, src kernels.Buffer, format kernels.Format) {
	if format == kernels.Float8 {
		s.widths = append(s.widths, src.Width())
	}
	s.Backend.Round(dst, src, format)
}
