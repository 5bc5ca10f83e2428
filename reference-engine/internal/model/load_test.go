package model_test

import (
	"context"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	. "github.com/onsi/gomega/gstruct"
	"pgregory.net/rapid"

	"github.com/inferdiff/inferdiff/reference-engine/internal/model"
)

func expectRefusal(path, message string) {
	GinkgoHelper()
	_, err := tryLoad(context.Background(), path, model.Options{})
	Expect(err).To(MatchError(ContainSubstring(message)))
	Expect(err).NotTo(MatchError(model.ErrBackend))
}

func expectSameModel(path, original string) {
	GinkgoHelper()
	expectSameBits(
		logitsOf(load(path, model.Options{}), model.Exact, someTokens(30)),
		logitsOf(load(tiny(original), model.Options{}), model.Exact, someTokens(30)))
}

var _ = Describe("Load", func() {
	It("reports the shape, the back end and its progress", func() {
		var done, total []int64
		m := load(tiny("qwen3/model.gguf"), model.Options{Threads: 3, InstructionSet: "portable", Progress: func(d, t int64) {
			done, total = append(done, d), append(total, t)
		}})
		Expect(m.Config()).To(MatchFields(IgnoreExtras, Fields{
			"Architecture": Equal("qwen3"), "VocabSize": Equal(67), "ContextLength": Equal(512), "LayerCount": Equal(2),
			"Heads": Equal(4), "KeyValueHeads": Equal(2), "HeadSize": Equal(48), "TiedOutput": BeTrue(),
		}))
		Expect(m.Backend()).To(Equal("cpu (portable, 3 threads)"))
		Expect(slices.IsSorted(done)).To(BeTrue())
		Expect(total).To(HaveEach(done[len(done)-1]))
	})

	It("stops when it is cancelled", func() {
		ctx, cancel := context.WithCancel(context.Background())
		defer cancel()
		_, err := tryLoad(ctx, tiny("llama/model.gguf"), model.Options{Progress: func(int64, int64) { cancel() }})
		Expect(err).To(MatchError(context.Canceled))
	})

	It("blames the machine for a missing instruction set", func() {
		_, err := tryLoad(context.Background(), tiny("llama/model.gguf"), model.Options{InstructionSet: "mmx"})
		Expect(err).To(MatchError(model.ErrBackend))
	})

	Describe("from config.json", func() {
		DescribeTable("understands", func(name, changes string) {
			expectSameModel(withConfig(name, changes), name+"/safetensors")
		},
			Entry("Llama 3 scaling in the new spelling", "llama3", `{"rope_theta": null, "rope_scaling": null, "rope_parameters": {
				"rope_type": "llama3", "rope_theta": 500, "factor": 8, "low_freq_factor": 1, "high_freq_factor": 4,
				"original_max_position_embeddings": 96}}`),
			Entry("a RoPE base in the old spelling", "qwen3", `{"rope_parameters": null, "rope_theta": 100000}`),
			Entry("a missing number of key-value heads", "llama", `{"num_key_value_heads": null}`),
			Entry("a window that starts past the last layer", "qwen2", `{"use_sliding_window": true, "max_window_layers": 2}`),
			Entry("a window as long as the context", "llama", `{"sliding_window": 512}`),
			Entry("layers that all have full attention", "qwen3", `{"layer_types": ["full_attention", "full_attention"]}`),
		)

		DescribeTable("refuses", func(name, changes, message string) { expectRefusal(withConfig(name, changes), message) },
			EntryDescription("%[2]s"),
			Entry(nil, "llama", `{"model_type": "gemma2", "hidden_size": null}`,
				`config.json: architecture "gemma2" is not supported (supported: llama, smollm3, mistral, `),
			Entry(nil, "llama", `{"model_type": null}`, "model_type is missing"),
			Entry(nil, "qwen3", `{"architectures": ["Qwen3ForSequenceClassification"]}`, `"Qwen3ForSequenceClassification"`),
			Entry(nil, "llama", `{"hidden_act": "gelu"}`, `activation "gelu" is not supported`),
			Entry(nil, "qwen2", `{"rope_scaling": {"type": "longrope", "factor": 4}}`, `RoPE scaling of type "longrope"`),
			Entry(nil, "qwen3", `{"rope_parameters": {"rope_type": "dynamic"}}`, `RoPE scaling of type "dynamic"`),
			Entry(nil, "qwen2", `{"rope_scaling": {"mrope_section": [1, 2]}}`, `"rope_scaling.mrope_section" is not supported`),
			Entry(nil, "llama", `{"rope_scaling": {"rope_type": "llama3", "factor": 8}}`, "rope_scaling.low_freq_factor is missing"),
			Entry(nil, "llama", `{"partial_rotary_factor": 0.5}`, "RoPE on part of a head is not supported"),
			Entry(nil, "llama", `{"rope_interleaved": true}`, "rope_interleaved is true, but"),
			Entry(nil, "llama", `{"rope_theta": 1e-9}`, "the RoPE base and scaling give frequency 1"),
			Entry(nil, "qwen2", `{"use_sliding_window": true, "max_window_layers": 1}`, "sliding_window is 16, but"),
			Entry(nil, "llama", `{"sliding_window": 511}`, "a sliding attention window is not supported"),
			Entry(nil, "qwen3", `{"layer_types": ["full_attention", "sliding_attention"]}`, `layer 1 the value "sliding_attention"`),
			Entry(nil, "llama", `{"num_local_experts": 8}`, "num_local_experts is 8, but a mixture of experts"),
			Entry(nil, "llama", `{"quantization_config": {"quant_method": "bitsandbytes"}}`, `method "bitsandbytes" is not supported`),
			Entry(nil, "llama", `{"hidden_size": null}`, "hidden_size is missing"),
			Entry(nil, "llama", `{"hidden_size": "36"}`, `hidden_size is "36", but must be a number`),
			Entry(nil, "llama", `{"num_attention_heads": 0}`, `num_attention_heads is "0", but must be above 0`),
			Entry(nil, "llama", `{"vocab_size": 1e12}`, "must be a whole number up to 16777216"),
			Entry(nil, "llama", `{"num_hidden_layers": 5000}`, "5000 layers exceed the limit of 1024"),
			Entry(nil, "llama", `{"num_key_value_heads": 2}`, "3 heads cannot share 2 key-value heads equally"),
			Entry(nil, "llama", `{"head_dim": 13}`, "head size 13 is not an even number from 2 to 576"),
			Entry(nil, "llama", `{"num_hidden_layers": 3}`, `tensor "model.layers.2.input_layernorm.weight" is missing`),
			Entry(nil, "qwen3", `{"tie_word_embeddings": false}`, `tensor "lm_head.weight" is missing`),
			Entry(nil, "llama", `{"mlp_bias": false}`, `tensor "model.layers.0.mlp.down_proj.bias" has no place in a llama model`),
			Entry(nil, "llama", `{"intermediate_size": 51}`,
				`tensor "model.layers.0.mlp.gate_proj.weight" has shape [50 36], but the configuration calls for [51 36]`),
		)

		It("says when there is none", func() {
			folder := copyOf("llama/safetensors")
			Expect(os.Remove(filepath.Join(folder, "config.json"))).To(Succeed())
			expectRefusal(folder, "config.json")
		})

		It("gives an error or a model that runs, whatever a setting holds", func() {
			keys := []string{
				"architectures", "vocab_size", "max_position_embeddings", "num_hidden_layers", "hidden_size", "head_dim",
				"intermediate_size", "num_attention_heads", "num_key_value_heads", "rms_norm_eps", "tie_word_embeddings",
				"rope_theta", "rope_scaling", "rope_parameters", "layer_types", "sliding_window", "attention_bias",
			}
			values := []string{
				"null", "true", "0", "-1", "0.5", "1", "2", "48", "16777216", "1e-300", "1e300", `"x"`, "[]", "[[]]", "[{}]", "{}",
				`{"type": "linear", "factor": 1e-300}`, `{"rope_type": 3}`,
			}
			rapid.Check(GinkgoT(), func(t *rapid.T) {
				changes := fmt.Sprintf(`{%q: %s}`, rapid.SampledFrom(keys).Draw(t, "key"), rapid.SampledFrom(values).Draw(t, "value"))
				if m, err := tryLoad(context.Background(), withConfig("qwen3", changes), model.Options{}); err == nil {
					Expect(math.IsNaN(model.LogSumExp(logitsOf(m, model.Exact, someTokens(1))[0], 1))).To(BeFalse(), changes)
				}
			})
		})
	})

	Describe("from GGUF", func() {
		DescribeTable("understands", func(name, key string, value any) {
			expectSameModel(withMetadata(name, key, value), name+"/model.gguf")
		},
			EntryDescription("%[2]s = %[3]v"),
			Entry(nil, "llama", "llama.expert_count", uint32(0)),
			Entry(nil, "llama", "llama.rope.dimension_count", uint32(12)),
			Entry(nil, "llama", "llama.rope.scaling.type", "none"),
			Entry(nil, "llama", "llama.rope.freq_base", nil),
			Entry(nil, "llama", "llama.attention.head_count_kv", nil),
			Entry(nil, "llama-linear", "llama.rope.scaling.type", nil),
			Entry(nil, "llama", "llama.attention.head_dim", uint32(12)),
			Entry(nil, "llama", "llama.attention.layer_norm_epsilon", float32(1)),
			Entry(nil, "qwen2", "qwen2.use_parallel_residual", true),
			Entry(nil, "qwen3", "qwen3.rope.mrope_section", []int32{}),
		)

		DescribeTable("refuses", func(name, key string, value any, message string) {
			expectRefusal(withMetadata(name, key, value), message)
		},
			EntryDescription("%[2]s = %[3]v"),
			Entry(nil, "llama", "general.architecture", "mamba", `GGUF metadata: architecture "mamba" is not supported`),
			Entry(nil, "llama", "general.architecture", nil, "general.architecture is missing"),
			Entry(nil, "llama", "llama.expert_count", uint32(8), "llama.expert_count is 8, but a mixture of experts"),
			Entry(nil, "qwen3", "qwen3.rope.scaling.type", "longrope", `RoPE scaling of type "longrope" is not supported`),
			Entry(nil, "llama", "llama.rope.dimension_count", uint32(6), "RoPE on part of a head is not supported"),
			Entry(nil, "qwen2", "qwen2.attention.sliding_window", uint32(64), "a sliding attention window is not supported"),
			Entry(nil, "qwen3", "qwen3.attention.value_length", uint32(32), "qwen3.attention.value_length is 32"),
			Entry(nil, "qwen3", "qwen3.attention.causal", false, "qwen3.attention.causal is false, but"),
			Entry(nil, "llama", "llama.attention.head_dim", uint32(6), "llama.attention.head_dim is 6"),
			Entry(nil, "qwen3", "qwen3.rope.mrope_section", []int32{8, 16}, "qwen3.rope.mrope_section is [8,16], but"),
			Entry(nil, "llama", "llama.logit_scale", float32(8), `setting "llama.logit_scale" is not supported`),
			Entry(nil, "llama", "llama.rope.freq_base", float32(math.NaN()), `llama.rope.freq_base is "NaN", but must be a number`),
			Entry(nil, "llama", "llama.block_count", nil, "llama.block_count is missing"),
			Entry(nil, "llama", "llama.block_count", uint32(1), `tensor "blk.1.attn_q.weight" has no place`),
			Entry(nil, "llama", "llama.vocab_size", uint32(68), `tensor "token_embd.weight" has shape [67 36]`),
		)

		It("refuses a tensor type by name", func() {
			expectRefusal(withTensorType("llama", "blk.0.ffn_gate.weight", 24),
				`tensor "blk.0.ffn_gate.weight" has type I8, which is not supported`)
		})
	})

	It("accepts a copy of a tied embedding only if it is exact", func() {
		const embedding = "model.embed_tokens.weight"
		expectSameModel(withCopiedTensor("qwen3", embedding, "lm_head.weight", 0), "qwen3/safetensors")
		expectRefusal(withCopiedTensor("qwen3", embedding, "lm_head.weight", 1), `tensor "lm_head.weight" differs from`)
	})

	It("ignores the RoPE table that old checkpoints saved", func() {
		path := withCopiedTensor("llama", "model.norm.weight", "model.layers.0.self_attn.rotary_emb.inv_freq", 0)
		expectSameModel(path, "llama/safetensors")
	})

	DescribeTable("finds a non-finite value wherever it lies in a word", func(weights string, upperHalf int, value uint16) {
		tensor, _ := findTensor(tiny(weights), "model.embed_tokens.weight")
		for back := range 8 {
			path, _ := withHalfword(weights, tensor.Name, upperHalf-back*tensor.Type.BlockBytes(), value)
			expectRefusal(path, fmt.Sprintf("non-finite weight (NaN or infinity) at element %d", tensor.Len()-1-back))
		}
	},
		Entry("in F32", "llama/safetensors", 2, uint16(0xff80)),
		Entry("in F16", "qwen2/safetensors", 0, uint16(0x7c00)),
		Entry("in BF16", "qwen3/safetensors", 0, uint16(0x7f80)),
	)

	const quantized, halfNaN, halfInfinity = "llama-quantized/model.gguf", uint16(0x7e00), uint16(0xfc00)
	DescribeTable("names the tensor with a non-finite value", func(kind, weights, name string, offset int, value uint16) {
		path, tensor := withHalfword(weights, name, offset, value)
		Expect(tensor.Type.String()).To(Equal(kind))
		expectRefusal(path, fmt.Sprintf("tensor %q has a non-finite", name))
		expectRefusal(path, fmt.Sprintf("at element %d", tensor.Len()-tensor.Type.BlockLen()))
	},
		EntryDescription("in %[1]s, in %[3]s at byte %[4]d"),
		Entry(nil, "F32", "llama/safetensors", "lm_head.weight", 2, uint16(0x7f80)),
		Entry(nil, "F32", "llama/model.gguf", "blk.1.attn_k.bias", 2, uint16(0x7fc0)),
		Entry(nil, "F32", "llama3/model.gguf", "rope_freqs.weight", 2, uint16(0x7fc0)),
		Entry(nil, "F16", "qwen2/safetensors", "model.layers.1.mlp.up_proj.weight", 0, halfInfinity),
		Entry(nil, "BF16", "qwen3/safetensors", "model.norm.weight", 0, uint16(0xffc0)),
		Entry(nil, "Q8_0", quantized, "output.weight", 0, halfNaN),
		Entry(nil, "Q4_0", quantized, "blk.0.attn_k.weight", 0, halfInfinity),
		Entry(nil, "Q5_0", quantized, "blk.0.attn_output.weight", 0, halfNaN),
		Entry(nil, "Q4_1", quantized, "blk.0.ffn_down.weight", 2, halfNaN),
		Entry(nil, "Q5_1", quantized, "blk.1.attn_q.weight", 2, halfNaN),
		Entry(nil, "Q4_K", quantized, "token_embd.weight", 0, halfNaN),
		Entry(nil, "Q4_K", quantized, "token_embd.weight", 2, halfNaN),
		Entry(nil, "Q5_K", quantized, "blk.0.attn_q.weight", 2, halfInfinity),
		Entry(nil, "Q6_K", quantized, "blk.0.attn_v.weight", 208, halfNaN),
	)
})
