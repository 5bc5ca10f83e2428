package model_test

import (
	"context"
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/reference-engine/internal/model"
)

// textConfig is that of the tiny mistral3, with further members.
func textConfig(more string) string {
	return fmt.Sprintf(`{"text_config": {"model_type": "ministral3", "vocab_size": 67, "max_position_embeddings": 512,
		"num_hidden_layers": 2, "hidden_size": 16, "intermediate_size": 24, "num_attention_heads": 2, "num_key_value_heads": 1,
		"head_dim": 16, "rope_parameters": {"llama_4_scaling_beta": 0.1}, %s}}`, more)
}

var _ = Describe("A family", func() {
	DescribeTable("understands, in config.json,", func(name, changes string) {
		expectSameModel(withConfig(name, changes), name+"/safetensors")
	},
		Entry("what tools leave behind", "qwen2", `{"_name_or_path": "a/b", "unsloth_fixed": true, "unsloth_version": "2025.1", "use_mrope": false,
			"pad_token_id": 3, "transformers.js_config": {"dtype": "q4"}, "pruned_heads": {}, "top_k": 50, "attention_dropout": 0.1, "novelty": null,
			"bias": false, "loss_type": "ForCausalLM", "bf16": true, "position_embedding_type": "rope"}`),
		Entry("the new names of Granite's layers", "granite4", `{"layer_types": ["full_attention", "full_attention"]}`),
		Entry("Granite without a position embedding", "granite4-nope", `{"position_embedding_type": null}`),
		Entry("SmolLM3's list of layers, before its interval", "smollm3", `{"no_rope_layers": [1, 1, 1, 0, 1], "no_rope_layer_interval": 2}`),
		Entry("Ministral's layers under Mistral's name", "ministral", `{"model_type": "mistral", "architectures": ["MistralForCausalLM"]}`),
	)

	DescribeTable("refuses, in config.json,", func(name, changes, message string) { expectRefusal(withConfig(name, changes), message) },
		EntryDescription("%[3]s"),
		Entry(nil, "llama", `{"residual_multiplier": 0.22}`, `setting "residual_multiplier" is not supported`),
		Entry(nil, "qwen2", `{"dual_chunk_attention_config": {}}`, `setting "dual_chunk_attention_config" is not supported`),
		Entry(nil, "llama", `{"position_embedding_type": "alibi"}`, `position_embedding_type is "alibi", but`),
		Entry(nil, "qwen3", `{"is_causal": false}`, "is_causal is false, but"),
		Entry(nil, "qwen3", `{"quantization": {"mode": "ternary"}}`, `mode "ternary" is not supported`),
		Entry(nil, "qwen3", `{"rope_parameters": {"rope_type": "yarn", "factor": 4, "attn_factor": 0.9}}`, `"rope_parameters.attn_factor" is not`),
		Entry(nil, "granite", `{"logits_scaling": 0}`, `logits_scaling is "0", but must be above 0`),
		Entry(nil, "granite4", `{"layer_types": ["attention", "mamba"]}`, `layer 1 the value "mamba"`),
		Entry(nil, "granite4", `{"layer_types": null}`, "every layer a Mamba layer"),
		Entry(nil, "granite4", `{"num_local_experts": 64}`, "a mixture of experts is not supported"),
		Entry(nil, "granite4", `{"position_embedding_type": "alibi"}`, `position_embedding_type is "alibi"`),
		Entry(nil, "granite4", `{"shared_intermediate_size": 20}`, "has shape [42 24], but the configuration calls for [40 24]"),
		Entry(nil, "smollm3", `{"no_rope_layers": [1, 0]}`, "no_rope_layers has 2 entries for 5 layers"),
		Entry(nil, "smollm3", `{"use_sliding_window": true, "sliding_window": 8}`, "window is not supported in smollm3"),
		Entry(nil, "mistral", `{"sliding_window": 0.5}`, "must be a whole number"),
		Entry(nil, "ministral3", `{"rope_parameters": {}}`, "llama_4_scaling_beta is missing"),
		Entry(nil, "mistral3", `{"text_config": {"model_type": "mistral4"}}`, `architecture "mistral4" is not supported`),
		Entry(nil, "mistral3", `{"text_config": null}`, "text_config.model_type is missing"),
		Entry(nil, "mistral3", `{"tie_word_embeddings": false}`, `tensor "language_model.lm_head.weight" is missing`),
		Entry(nil, "mistral3", `{"novelty": 1}`, `setting "novelty" is not supported`),
		Entry(nil, "mistral3", textConfig(`"novelty": 1`), `setting "text_config.novelty" is not supported`),
	)

	DescribeTable("refuses, in GGUF,", func(name, key string, value any, message string) {
		expectRefusal(withMetadata(name, key, value), message)
	},
		EntryDescription("%[2]s = %[3]v"),
		Entry(nil, "granite4", "granite.attention.head_count_kv", []int32{1, 0}, "2 heads cannot share 0 key-value heads"),
		Entry(nil, "granite4", "general.architecture", "granitehybrid", `architecture "granitehybrid" is not supported`),
		Entry(nil, "ministral3", "mistral3.attention.sliding_window", uint32(64), "a sliding attention window is not supported"),
		Entry(nil, "smollm3", "smollm3.rope.scaling.yarn_ext_factor", float32(0.5), `"smollm3.rope.scaling.yarn_ext_factor" is not supported`),
	)

	It("understands the keys that Ollama's converter gives Ministral 3", func() {
		path := copyOf("ministral3/model.gguf")
		for key, value := range map[string]any{
			"rope.scaling.yarn_beta_fast": nil, "rope.scaling.beta_fast": float32(4),
			"rope.scaling.yarn_beta_slow": nil, "rope.scaling.beta_slow": float32(2),
			"rope.scaling.yarn_log_multiplier": nil, "rope.scaling.mscale": float32(1), "rope.scaling.mscale_all_dim": float32(0.5),
			"attention.temperature_scale": nil, "rope.scaling_beta": float32(0.25),
			"vision.block_count": uint32(1), "mm.projector_bias": false, "image_token_index": uint32(10),
		} {
			setMetadata(path, "mistral3."+key, value)
		}
		expectSameBits(
			logitsOf(load(path, model.Options{}), model.Exact, someTokens(70)),
			logitsOf(load(tiny("ministral3/model.gguf"), model.Options{}), model.Exact, someTokens(70)))
	})

	It("ignores a vision tower only where there may be one", func() {
		expectRefusal(withCopiedTensor("llama", "model.norm.weight", "vision_tower.ln_pre.weight", 0), "has no place in a llama model")
		Expect(tryLoad(context.Background(), withConfig("mistral3", textConfig(`"use_cache": true`)), model.Options{})).NotTo(BeNil())
	})

	It("uses a multimodal model's output layer, if it has one", func() {
		withOutput := func(change byte) [][]float32 {
			path := withCopiedTensor("mistral3", "language_model.model.embed_tokens.weight", "language_model.lm_head.weight", change)
			return logitsOf(load(path, model.Options{}), model.Exact, someTokens(3))
		}
		Expect(withOutput(1)).NotTo(Equal(withOutput(0)))
	})

	It("attends to the narrower of its own window and the mode's", func() {
		under := func(path string, window int) [][]float32 {
			m := load(path, model.Options{})
			return extend(m, m.NewSequence(model.Mode{Window: window}), someTokens(90), 0)
		}
		own, unlimited := tiny("mistral/safetensors"), withConfig("mistral", `{"sliding_window": null}`)
		expectSameBits(under(own, 70), under(unlimited, 40))
		expectSameBits(under(own, 9), under(unlimited, 9))
	})
})
