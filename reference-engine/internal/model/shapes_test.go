package model_test

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/reference-engine/checkpoint"
	"github.com/inferdiff/inferdiff/reference-engine/internal/arch"
)

// hollowFolder is a checkpoint of any size whose weights are a hole in the file.
type hollowFolder struct {
	header map[string]any
	size   int64
	values map[string]int64 // by type
}

func (f *hollowFolder) add(name, kind string, shape ...int) {
	if f.header == nil {
		f.header, f.values = map[string]any{}, map[string]int64{}
	}
	values := int64(1)
	for _, length := range shape {
		values *= int64(length)
	}
	end := f.size + values*map[string]int64{"U8": 1, "F8_E4M3": 1, "BF16": 2, "F32": 4, "U32": 4}[kind]
	f.header[name] = map[string]any{"dtype": kind, "shape": shape, "data_offsets": []int64{f.size, end}}
	f.size, f.values[kind] = end, f.values[kind]+values
}

// plain adds BF16 tensors of one shape.
func (f *hollowFolder) plain(prefix string, shape []int, names ...string) {
	for _, name := range names {
		f.add(prefix+name, "BF16", shape...)
	}
}

// bind returns how many weights the network takes from the folder.
func (f *hollowFolder) bind(ctx SpecContext, config string) (weights int64) {
	GinkgoHelper()
	folder := GinkgoT().TempDir()
	header, err := json.Marshal(f.header)
	Expect(err).NotTo(HaveOccurred())
	path, header := filepath.Join(folder, "model.safetensors"), append(binary.LittleEndian.AppendUint64(nil, uint64(len(header))), header...)
	Expect(os.WriteFile(path, header, 0o600)).To(Succeed())
	Expect(os.Truncate(path, int64(len(header))+f.size)).To(Succeed())
	Expect(os.WriteFile(filepath.Join(folder, "config.json"), []byte(config), 0o600)).To(Succeed())

	source, err := checkpoint.Open(folder)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(source.Close)
	network, err := arch.Build(source)
	Expect(err).NotTo(HaveOccurred())
	Expect(network.Bind(ctx, source)).To(Succeed())
	for _, s := range network.Slots {
		weights += int64(s.Rows) * int64(s.Columns)
	}
	return weights
}

var _ = Describe("A model at its real size", func() {
	It("binds Qwen3.6-27B in MLX's MXFP4", func(ctx SpecContext) {
		const hidden, body = 5120, "language_model.model."
		var f hollowFolder
		packed := func(prefix string, rows, columns int, names ...string) {
			for _, name := range names {
				f.add(prefix+name+".weight", "U32", rows, columns/8)
				f.add(prefix+name+".scales", "U8", rows, columns/32)
			}
		}
		packed("", 248320, hidden, body+"embed_tokens", "language_model.lm_head")
		f.plain("", []int{hidden}, body+"norm.weight", "vision_tower.merger.linear_fc2.bias")
		for index := range 64 {
			layer := fmt.Sprintf("%slayers.%d.", body, index)
			f.plain(layer, []int{hidden}, "input_layernorm.weight", "post_attention_layernorm.weight")
			packed(layer, 17408, hidden, "mlp.gate_proj", "mlp.up_proj")
			packed(layer, hidden, 17408, "mlp.down_proj")
			if attention := layer + "self_attn."; index%4 == 3 {
				packed(attention, 12288, hidden, "q_proj")
				packed(attention, 1024, hidden, "k_proj", "v_proj")
				packed(attention, hidden, 6144, "o_proj")
				f.plain(attention, []int{256}, "q_norm.weight", "k_norm.weight")
				continue
			}
			delta := layer + "linear_attn."
			packed(delta, 10240, hidden, "in_proj_qkv")
			packed(delta, 6144, hidden, "in_proj_z")
			packed(delta, 48, hidden, "in_proj_a", "in_proj_b")
			packed(delta, hidden, 6144, "out_proj")
			f.plain(delta, []int{48}, "A_log", "dt_bias")
			f.plain(delta, []int{128}, "norm.weight")
			f.plain(delta, []int{10240, 4, 1}, "conv1d.weight")
		}
		Expect(f.bind(ctx, `{"model_type": "qwen3_5", "language_model_only": false, "tie_word_embeddings": false,
			"quantization": {"mode": "mxfp4", "bits": 4, "group_size": 32},
			"text_config": {"model_type": "qwen3_5_text", "vocab_size": 248320, "max_position_embeddings": 262144, "num_hidden_layers": 64,
				"hidden_size": 5120, "intermediate_size": 17408, "num_attention_heads": 24, "num_key_value_heads": 4, "head_dim": 256,
				"linear_num_value_heads": 48, "attn_output_gate": true, "output_gate_type": "swish", "mamba_ssm_dtype": "float32",
				"mtp_num_hidden_layers": 1, "mtp_use_dedicated_embeddings": false, "partial_rotary_factor": 0.25,
				"rope_parameters": {"type": "default", "rope_theta": 1e7, "mrope_interleaved": true, "mrope_section": [11, 11, 10]}}}`,
		)).To(BeEquivalentTo(26_895_998_464))
	})

	It("binds GLM-5.3-Flash in FP8", func(ctx SpecContext) {
		const hidden, layers, body = 4096, 45, "model.language_model."
		var f hollowFolder
		fp8 := func(name string, rows, columns int) {
			f.add(name+".weight", "F8_E4M3", rows, columns)
			f.add(name+".weight_scale_inv", "F32", rows/128, columns/128)
		}
		mlp := func(prefix string, size int) {
			fp8(prefix+"gate_proj", size, hidden)
			fp8(prefix+"up_proj", size, hidden)
			fp8(prefix+"down_proj", hidden, size)
		}
		f.plain("", []int{154880, hidden}, body+"embed_tokens.weight", "lm_head.weight")
		f.plain("", []int{hidden}, body+"norm.weight", "model.visual.downsample.bias")
		for index := range layers + 1 {
			layer := fmt.Sprintf("%slayers.%d.", body, index)
			f.plain(layer, []int{hidden}, "input_layernorm.weight", "post_attention_layernorm.weight")
			if index == layers {
				f.plain(layer, []int{hidden, 2 * hidden}, "eh_proj.weight")
			} else {
				f.plain(layer, []int{24, 4 * hidden}, "hc_attn_fn", "hc_ffn_fn")
				f.plain(layer, []int{24}, "hc_attn_base", "hc_ffn_base")
				f.plain(layer, []int{3}, "hc_attn_scale", "hc_ffn_scale")
			}

			if attention := layer + "self_attn."; index%4 == 3 || index == layers {
				fp8(attention+"q_a_proj", 1536, hidden)
				fp8(attention+"q_b_proj", 16384, 1536)
				fp8(attention+"kv_a_proj_with_mqa", 512, hidden)
				fp8(attention+"o_proj", hidden, 16384)
				f.plain(attention, []int{1536}, "q_a_layernorm.weight")
				f.plain(attention, []int{512}, "kv_a_layernorm.weight")
				f.plain(attention, []int{32768, 512}, "kv_b_proj.weight")
				f.plain(attention, []int{4096, 1536}, "indexer.wq_b.weight")
				f.plain(attention, []int{128, hidden}, "indexer.wk.weight", "indexer.index_kpool_compress_gate")
				f.plain(attention, []int{128}, "indexer.k_norm.weight", "indexer.k_norm.bias")
				f.plain(attention, []int{32, hidden}, "indexer.weights_proj.weight")
				f.plain(attention, []int{4, 128}, "indexer.index_kpool_compress_ape")
			} else {
				f.plain(attention, []int{8192, hidden}, "q_proj.weight", "k_proj.weight", "v_proj.weight")
				f.plain(attention, []int{8192, 1, 4}, "q_conv1d.weight", "k_conv1d.weight", "v_conv1d.weight")
				f.plain(attention, []int{64, hidden}, "b_proj.weight")
				f.plain(attention, []int{128, hidden}, "f_a_proj.weight", "g_a_proj.weight")
				f.plain(attention, []int{8192, 128}, "f_b_proj.weight", "g_b_proj.weight")
				f.plain(attention, []int{128}, "o_norm.weight")
				f.plain(attention, []int{hidden, 8192}, "o_proj.weight")
				f.add(attention+"A_log", "F32", 64)
				f.add(attention+"dt_bias", "F32", 8192)
			}

			if index < 3 {
				mlp(layer+"mlp.", 12288)
				continue
			}
			f.plain(layer, []int{288, hidden}, "mlp.gate.weight")
			f.add(layer+"mlp.gate.e_score_correction_bias", "F32", 288)
			mlp(layer+"mlp.shared_experts.", 2048)
			for expert := range 288 {
				mlp(fmt.Sprintf("%smlp.experts.%d.", layer, expert), 2048)
			}
		}
		Expect(f.values["F8_E4M3"]).To(BeEquivalentTo(314_396_639_232), "the published checkpoint's count")
		Expect(f.bind(ctx, `{"model_type": "glm5_next", "tie_word_embeddings": false,
			"quantization_config": {"quant_method": "fp8", "fmt": "e4m3", "activation_scheme": "dynamic", "weight_block_size": [128, 128]},
			"text_config": {"model_type": "glm5_next_text", "vocab_size": 154880, "num_hidden_layers": 45, "num_nextn_predict_layers": 1,
				"hidden_size": 4096, "intermediate_size": 12288, "num_attention_heads": 64, "head_dim": 0, "qk_head_dim": 256, "qk_rope_head_dim": 0,
				"mhc": true, "mla_use_nope": true, "moe_router_dtype": "float32", "indexer_rope_interleave": true,
				"index_kpool": 4, "index_kpool_compress": true, "index_share_for_mtp_iteration": true,
				"linear_attn_config": {"num_heads": 64, "head_dim": 128, "gate_lower_bound": -5, "short_conv_kernel_size": 4}}}`,
		)).To(BeNumerically("~", 313.3e9, 0.1e9))
	})
})
