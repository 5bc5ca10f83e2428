package model_test

import (
	"bytes"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/reference-engine/checkpoint"
	"github.com/inferdiff/inferdiff/reference-engine/internal/model"
)

// renamed replaces parts of the names of a tiny GGUF file's architecture, keys and tensors, and then sets some keys.
func renamed(name string, replacements []string, keys map[string]any) string {
	GinkgoHelper()
	const countOffset, headerSize, alignment = 16, 24, 32
	path, replacer := copyOf(name+"/model.gguf"), strings.NewReplacer(replacements...)
	source, err := checkpoint.Open(path)
	Expect(err).NotTo(HaveOccurred())
	architecture, _ := source.Metadata().String("general.architecture")
	names := append(slices.Collect(maps.Keys(source.Metadata())), architecture)
	for _, tensor := range source.Tensors() {
		names = append(names, tensor.Name)
	}
	Expect(source.Close()).To(Succeed())
	editFile(path, func(content []byte) []byte {
		size := len(content)
		for _, name := range names {
			content = bytes.Replace(content, ggufString(name), ggufString(replacer.Replace(name)), 1)
		}
		padding := (size - len(content) - len(ggufPair("padding", ""))) & (alignment - 1)
		content[countOffset]++
		return slices.Insert(content, headerSize, ggufPair("padding", strings.Repeat(" ", padding))...)
	})
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		setMetadata(path, key, keys[key])
	}
	return path
}

var _ = Describe("A model in its publisher's own form", func() {
	DescribeTable("is the same in the GGUF of", func(name string, replacements []string, keys map[string]any) {
		expectSameModel(renamed(name, replacements, keys), name+"/model.gguf")
	},
		Entry("GLM-5.3-Flash's first converter", "glm5_next", []string{"glm5-next", "glm5next"},
			map[string]any{"glm5next.attention.indexer.index_share_mtp": true, "glm5next.attention.indexer.types": nil}),
		Entry("Ollama's gpt-oss", "gpt-oss",
			[]string{"gpt-oss", "gptoss", "attn_output", "attn_out", "attn_sinks.weight", "attn_sinks", "post_attention_norm", "ffn_norm"},
			map[string]any{"gptoss.rope.scaling.type": nil, "gptoss.expert_feed_forward_length": nil}),
		Entry("Ollama's GLM-4.7-Flash", "glm4moelite", []string{"deepseek2", "glm4moelite"}, map[string]any{
			"glm4moelite.attention.key_length": uint32(20), "glm4moelite.attention.key_length_mla": uint32(40),
			"glm4moelite.attention.value_length": uint32(16), "glm4moelite.attention.value_length_mla": uint32(32),
		}),
		Entry("Ollama's Gemma 4 with experts", "gemma4-experts", []string{"ffn_down_exps.scale", "ffn_gate_inp.per_expert_scale"}, nil),
		Entry("Ollama's Gemma 3 1B", "gemma3", []string{"rope.freq_base_swa", "rope.local.freq_base", "rope.freq_base", "rope.global.freq_base"},
			map[string]any{"gemma3.final_logit_softcapping": float32(30)}),
		Entry("Ollama's Qwen3.5", "qwen3_5", []string{"ssm_dt.bias", "ssm_dt"}, map[string]any{
			"qwen35.mrope_sections": []int32{1, 1, 0}, "qwen35.rope.mrope_section": []int32{1, 1, 0}, "qwen35.rope.mrope_interleaved": true,
			"qwen35.ssm.v_head_reordered": true, "qwen35.vision_start_token_id": uint32(5), "qwen35.vision.block_count": uint32(27),
		}),
	)

	It("has Gemma 3's epsilon and RoPE where Ollama's multimodal files are silent", func() {
		const epsilon = "gemma3.attention.layer_norm_rms_epsilon"
		silent := renamed("gemma3", nil, map[string]any{
			epsilon: nil, "gemma3.rope.freq_base": nil, "gemma3.rope.freq_base_swa": nil, "gemma3.rope.scaling.type": nil, "gemma3.rope.scaling.factor": nil,
		})
		logits := func(path string) [][]float32 {
			return logitsOf(load(path, model.Options{}), model.Exact, someTokens(30))
		}
		expectSameBits(logits(silent), logits(withMetadata("gemma3", epsilon, float32(1e-6))))
	})

	DescribeTable("is the same with the config.json of", func(name, changes string) {
		expectSameModel(withConfig(name, changes), name+"/safetensors")
	},
		Entry("Kimi K2", "deepseek3", `{"model_type": "kimi_k2", "aux_loss_alpha": 0.001, "seq_aux": true}`),
		Entry("Qwen3-Coder", "qwen3moe", `{"qkv_bias": false, "use_qk_norm": true, "shared_expert_intermediate_size": 0}`),
		Entry("NVIDIA's GLM-5.2", "deepseek3", `{"num_experts": 8}`),
		Entry("transformers 5's GLM-4.5", "glm4moe", `{"num_mtp_layers": 1}`),
	)

	It("is the same as the text model of Kimi K2.5", func() {
		folder := copyOf("deepseek3/safetensors")
		editFile(filepath.Join(folder, "config.json"), func(text []byte) []byte {
			return []byte(`{"model_type": "kimi_k25", "architectures": ["KimiK25ForConditionalGeneration"], "ignore_index": -100,
				"use_unified_vision_chunk": true, "video_placeholder": "<video>", "text_config": ` + string(text) + `}`)
		})
		expectSameModel(folder, "deepseek3/safetensors")
	})

	DescribeTable("is refused if those settings matter", func(name, changes, message string) { expectRefusal(withConfig(name, changes), message) },
		EntryDescription("%[3]s"),
		Entry(nil, "qwen3moe", `{"use_qk_norm": false}`, "leaving queries and keys unnormalized is not supported"),
		Entry(nil, "qwen3moe", `{"shared_expert_intermediate_size": 8}`, "a shared expert is not supported"),
		Entry(nil, "deepseek3", `{"num_experts": 4}`, "num_experts is 4, but disagreeing with n_routed_experts"),
	)

	It("is refused for its router if it is DeepSeek-V2, which has V3's name in GGUF", func() {
		silent := map[string]any{"deepseek2.expert_gating_func": nil}
		expectRefusal(renamed("deepseek3", []string{"exp_probs_b", "other"}, silent), "DeepSeek-V2's softmax router is not supported")
		expectSameModel(renamed("deepseek3", nil, silent), "deepseek3/model.gguf")
	})

	DescribeTable("that has Mamba layers is refused for them, and not for Python's JSON", func(modelType, message string) {
		folder := withConfig("granite4", `{"model_type": "`+modelType+`", "layer_types": ["mamba", "attention"], "time_step_limit": [0, "∞"]}`)
		editFile(filepath.Join(folder, "config.json"), func(text []byte) []byte { return bytes.Replace(text, []byte(`"∞"`), []byte("Infinity"), 1) })
		expectRefusal(folder, message)
	},
		Entry(nil, "nemotron_h", `architecture "nemotron_h" is not supported`),
		Entry(nil, "granitemoehybrid", `layer 0 the value "mamba", which is not supported`),
	)
})
