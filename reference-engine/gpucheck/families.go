package gpucheck

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
)

// families has every kind of block between them, with heads of the real sizes. What they leave out is their default.
var families = []object{
	{
		"model_type": "qwen3_5_moe_text", "layer_types": []string{"linear_attention", "full_attention"},
		"linear_num_key_heads": 1, "linear_num_value_heads": 3,
		"num_experts": 16, "shared_expert_intermediate_size": 40,
	},
	{
		"model_type": "glm5_next_text", "layer_types": []string{"linear_attention", "deepseek_sparse_attention"},
		"linear_num_heads": 2, "q_lora_rank": 48, "index_topk": 64, "index_n_heads": 4,
		"n_routed_experts": 16, "n_group": 4, "topk_group": 2, "first_k_dense_replace": 1,
	},
	{"model_type": "gpt_oss", "num_local_experts": 8},
	{
		"model_type": "gemma4_text", "num_hidden_layers": 3, "layer_types": []string{"sliding_attention", "full_attention", "full_attention"},
		"sliding_window": 70, "num_kv_shared_layers": 1, "hidden_size_per_layer_input": 16, "final_logit_softcapping": 30,
		"enable_moe_block": true, "num_experts": 8,
	},
}

// Families is Logits for small generated models with experts, recurrent layers, latent attention and the like.
func (s Subject) Families(ctx context.Context, length int) (string, error) {
	var reports []string
	var failures []error
	for _, own := range families {
		config := object{
			"vocab_size": 2048, "num_hidden_layers": 2, "hidden_size": 72, "intermediate_size": 100, "num_attention_heads": 2, "num_key_value_heads": 1,
			"num_experts_per_tok": 3, "moe_intermediate_size": 24,
		}
		maps.Copy(config, own)
		name := fmt.Sprint("a generated ", config["model_type"])
		err := withGenerated(config, func(folder string) error {
			report, err := s.logitsOf(ctx, name, folder, length)
			reports = append(reports, report)
			return err
		})
		failures = append(failures, err)
	}
	return strings.Join(reports, "\n"), errors.Join(failures...)
}
