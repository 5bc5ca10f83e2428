package model_test

import (
	"bytes"
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/reference-engine/checkpoint"
	"github.com/inferdiff/inferdiff/reference-engine/internal/arch"
	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels"
	"github.com/inferdiff/inferdiff/reference-engine/internal/model"
)

// withTextConfig is withConfig for the text model of a multimodal checkpoint.
func withTextConfig(name, changes string) string {
	GinkgoHelper()
	var config struct {
		Text map[string]any `json:"text_config"`
	}
	content, err := os.ReadFile(filepath.Join(tiny(name), "safetensors", "config.json"))
	Expect(err).NotTo(HaveOccurred())
	Expect(json.Unmarshal(content, &config)).To(Succeed())
	Expect(json.Unmarshal([]byte(changes), &config.Text)).To(Succeed())
	content, err = json.Marshal(config)
	Expect(err).NotTo(HaveOccurred())
	return withConfig(name, string(content))
}

// wideState keeps a delta net's state in float32.
type wideState struct{ kernels.Backend }

func (w wideState) DeltaRule(out kernels.Buffer, in kernels.DeltaInputs, shape kernels.DeltaShape, _ kernels.Format, runs []kernels.Run) {
	w.Backend.DeltaRule(out, in, shape, kernels.Float32, runs)
}

var _ = Describe("A hybrid with a delta net", func() {
	logits := func(path string) [][]float32 {
		return logitsOf(load(path, model.Options{}), model.Exact, someTokens(60))
	}

	DescribeTable("has its state rounded by the bf16 control alone, whatever the model asks for",
		func(name string) {
			m, wide := load(tiny(name), model.Options{}), &model.Seams{Kernels: func(b kernels.Backend) kernels.Backend { return wideState{b} }}
			both := func(rounding model.Rounding) (usual, unrounded [][]float32) {
				seq := m.NewSequence(model.Mode{Rounding: rounding, Seams: wide})
				defer seq.Release()
				return logitsOf(m, rounding, someTokens(60)), extend(m, seq, someTokens(60), 0)
			}
			Expect(median(distances(both(model.BF16)))).To(BeNumerically(">", 1e-3))
			expectSameBits(both(model.Exact))
			expectSameBits(both(model.Int8))
		},
		Entry("in Qwen3.5, which asks for float32", "qwen3_5/safetensors"),
		Entry("in GLM-5.3-Flash", "glm5_next/safetensors"),
	)

	It("loads with the GGUF keys of older converters and of Ollama's", func() {
		path := withMetadata("qwen3_5", "qwen35.attention.recurrent_layers", nil)
		for key, value := range map[string]any{
			"attention.head_count_kv": []int32{0, 1, 0, 1}, "ssm.v_head_reordered": true, "image_token_id": uint32(9),
			"mrope_sections": []int32{2, 1, 1}, "rope.mrope_section": []int32{2, 1, 1}, "rope.mrope_interleaved": true,
		} {
			setMetadata(path, "qwen35."+key, value)
		}
		expectSameBits(logits(path), logits(tiny("qwen3_5/model.gguf")))
	})

	It("keeps the order of Qwen3-Next's heads in a file that calls it Qwen3.5, as Ollama's converter does", func() {
		path := copyOf("qwen3_next/model.gguf")
		editFile(path, func(content []byte) []byte {
			return bytes.ReplaceAll(content, []byte("qwen3next"), []byte("qwen35moe"))
		})
		expectSameBits(logits(path), logits(tiny("qwen3_next/model.gguf")))
	})

	It("is compared with transformers well past the length at which GLM's indexer drops keys", func() {
		const kept = 32 + 3 // the selected pools, and the unfinished one
		sparse, whole := logits(tiny("glm5_next/safetensors")), logits(withTextConfig("glm5_next", `{"index_topk": 512}`))
		Expect(slices.Max(distances(sparse[:kept], whole[:kept]))).To(BeNumerically("<", 1e-5))
		Expect(median(distances(sparse[kept:], whole[kept:]))).To(BeNumerically(">", 1e-2))
	})

	It("has 26.90 billion weights at the sizes of Qwen3.6-27B", func() {
		source, err := checkpoint.Open(withTextConfig("qwen3_5", `{
			"vocab_size": 248320, "num_hidden_layers": 64, "layer_types": null, "full_attention_interval": 4, "hidden_size": 5120,
			"intermediate_size": 17408, "num_attention_heads": 24, "num_key_value_heads": 4, "head_dim": 256,
			"linear_num_key_heads": 16, "linear_num_value_heads": 48, "linear_key_head_dim": 128, "linear_value_head_dim": 128}`))
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(source.Close)
		network, err := arch.Build(source)
		Expect(err).NotTo(HaveOccurred())
		weights := 0
		for _, slot := range network.Slots {
			weights += slot.Rows * slot.Columns
		}
		Expect(weights).To(BeNumerically("~", 26.90e9, 0.005e9))
	})

	DescribeTable("is refused by name with", func(name, changes, message string) {
		_, err := tryLoad(context.Background(), withTextConfig(name, changes), model.Options{})
		Expect(err).To(MatchError(ContainSubstring(message)))
	},
		Entry("another output gate", "qwen3_5", `{"output_gate_type": "sigmoid"}`, `output_gate_type "sigmoid" is not supported`),
		Entry("attention that has no gate", "qwen3_5", `{"attn_output_gate": false}`, "attn_output_gate is false"),
		Entry("heads that cannot be shared", "qwen3_5", `{"linear_num_key_heads": 4}`, "6 value heads of linear attention cannot share 4"),
		Entry("keys that are too long", "qwen3_5", `{"linear_key_head_dim": 512}`, "key size of 512 exceeds"),
		Entry("filters of another width", "qwen3_5", `{"linear_conv_kernel_dim": 3}`, `conv1d.weight" has shape [160 1 4]`),
		Entry("a convolution of one token", "qwen3_5_moe", `{"linear_conv_kernel_dim": 1}`, "convolution has width 1"),
		Entry("a decay above 1", "glm5_next", `{"linear_attn_config": {"gate_lower_bound": 2}}`, "lower bound of KDA's gate is 2"),
		Entry("an unknown setting of KDA", "glm5_next",
			`{"linear_attn_config": {"use_full_rank_gate": true}}`, "linear_attn_config.use_full_rank_gate"),
		Entry("too many streams", "glm5_next", `{"hc_mult": 9}`, "9 residual streams"),
		Entry("RoPE in GLM", "glm5_next", `{"qk_rope_head_dim": 4}`, "qk_rope_head_dim is 4"))
})
