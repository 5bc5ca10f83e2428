package model_test

import (
	. "github.com/onsi/ginkgo/v2"
)

var _ = Describe("Gemma or gpt-oss", func() {
	DescribeTable("understands, in config.json,", func(name, changes string) {
		expectSameModel(withConfig(name, changes), name+"/safetensors")
	},
		Entry("Gemma 3's first spelling of RoPE", "gemma3-text", `{"rope_parameters": null, "rope_theta": 5e4, "rope_local_base_freq": 300,
			"rope_scaling": {"rope_type": "linear", "factor": 2}, "attn_logit_softcapping": null, "cache_implementation": "hybrid"}`),
		Entry("Gemma 4's first spelling of its global heads", "gemma4-unified", `{"per_layer_config": null, "global_head_dim": 512}`),
		Entry("padded numbers of layers", "gemma4-unified", `{"per_layer_config": {"01": {"head_dim": 512}}}`),
		Entry("Gemma 4's default RoPE", "gemma4-experts", `{"rope_parameters": {"full_attention": {"rope_type": "proportional", "partial_rotary_factor": 0.25}}}`),
		Entry("gpt-oss without its list of layers", "gpt-oss", `{"layer_types": null}`),
	)

	DescribeTable("refuses, in config.json,", func(name, changes, message string) { expectRefusal(withConfig(name, changes), message) },
		EntryDescription("%[3]s"),
		Entry(nil, "gemma3-text", `{"attn_logit_softcapping": 50}`, `setting "attn_logit_softcapping" is not supported`),
		Entry(nil, "gemma3-text", `{"use_bidirectional_attention": true}`, "attention to later tokens is not supported"),
		Entry(nil, "gemma3-text", `{"hidden_activation": "gelu"}`, `hidden_activation is "gelu", but`),
		Entry(nil, "gemma3-text", `{"final_logit_softcapping": -1}`, `final_logit_softcapping is "-1", but must be above 0`),
		Entry(nil, "gemma3-text", `{"sliding_window": null}`, "sliding_window is missing"),
		Entry(nil, "gemma4-experts", `{"use_bidirectional_attention": "all"}`, "attention to later text is not supported"),
		Entry(nil, "gemma4-experts", `{"num_kv_shared_layers": 1}`, "layer 1 shares keys and values, but no earlier layer has any of its kind"),
		Entry(nil, "gemma4-experts", `{"global_head_dim": 1024}`, "head size 1024 is not an even number"),
		Entry(nil, "gemma4-unified", `{"per_layer_config": {"1": {"head_dim": 512, "sliding_window": 3}}}`, `"per_layer_config.1.sliding_window" is not supported`),
	)

	DescribeTable("refuses, in GGUF,", func(name, key string, value any, message string) {
		expectRefusal(withMetadata(name, key, value), message)
	},
		EntryDescription("%[4]s"),
		Entry(nil, "gemma3", "gemma3.rope.freq_base", nil, "gemma3.rope.freq_base is missing"),
		Entry(nil, "gemma4", "gemma4.attention.sliding_window_pattern", []int32{1, 0}, "must be a flag for each layer"),
		Entry(nil, "gemma4", "gemma4.feed_forward_length", []int32{32, 64}, "must be a size for each of 4 layers"),
		Entry(nil, "gemma4", "gemma4.rope.dimension_count_swa", uint32(8), "RoPE on part of a head is not supported"),
		Entry(nil, "gpt-oss", "gpt-oss.nextn_predict_layers", uint32(2), "all of the layers only draft"),
	)
})
