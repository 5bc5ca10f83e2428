package nn

import (
	"slices"

	"github.com/inferdiff/inferdiff/reference-engine/internal/nn/pass"
)

// maxExperts, in all layers together, bounds the number of matrices that a configuration can ask for.
const maxExperts = 1 << 17

// SoftmaxExperts reads a mixture whose weights are the softmax of the chosen experts' logits.
func (b *Builder) SoftmaxExperts() Experts {
	e := b.readExperts("num_experts")
	b.Refuse("", "expert_weights_scale", 1, "scaling the experts' weights")
	b.Refuse("", "expert_gating_func", ggufSoftmax, "any router but a softmax")
	return e
}

// The values of expert_gating_func.
const ggufSoftmax, ggufSigmoid = 1, 2

// readExperts takes the count from the family's own key, or from the one that transformers has for all families.
func (b *Builder) readExperts(countKey string) Experts {
	b.Ignore("router_aux_loss_*", "aux_loss_alpha", "seq_aux", "ep_size") // for training
	b.Ignore("expert_shared_feed_forward_length")                         // A shared expert would show as tensors.
	e := Experts{Selection: pass.Selection{Groups: 1, GroupsUsed: 1, Normalized: true, Scale: 1}, Prefix: "mlp.", Dense: make([]bool, b.LayerCount)}
	e.Count = b.Size(b.firstPresent("num_local_experts", countKey), "expert_count", Required)
	e.Used = b.Size(b.firstPresent("top_k_experts", "num_experts_per_tok"), "expert_used_count", Required)
	e.Size = b.Size("moe_intermediate_size", "expert_feed_forward_length", b.FeedForwardSize)
	if most := maxExperts / b.LayerCount; e.Count > most {
		b.Failf("%d experts exceed the limit of %d for %d layers", e.Count, most, b.LayerCount)
		e.Count = 1
	}
	if e.Used > e.Count {
		b.Failf("each token cannot use %d of %d experts", e.Used, e.Count)
	}
	b.Sparsity = e.Count / e.Used
	return e
}

// firstPresent chooses between two names that config.json has for one setting.
func (b *Builder) firstPresent(key, otherwise string) string {
	if b.Ignore(otherwise); b.Has(key, "") {
		return key
	}
	return otherwise
}

// QwenExperts reads SoftmaxExperts, and Qwen's choice of dense layers.
func (b *Builder) QwenExperts() Experts {
	e := b.SoftmaxExperts()
	step, listed := b.Size("decoder_sparse_step", "", 1), b.Numbers("mlp_only_layers", "")
	for layer := range e.Dense {
		e.Dense[layer] = (layer+1)%step != 0 || slices.Contains(listed, float64(layer))
	}
	return e
}

// GatedSharedExpert reads a shared expert whose output is multiplied by the sigmoid of a gate of its own.
func (b *Builder) GatedSharedExpert() SharedExpert {
	return SharedExpert{b.Size("shared_expert_intermediate_size", "expert_shared_feed_forward_length", Required), "shared_expert", true}
}

// SigmoidExperts reads DeepSeek-V3's mixture: sigmoid scores, groups, shared experts and leading dense layers.
func (b *Builder) SigmoidExperts() Experts {
	b.Ignore("moe_router_dtype")
	b.Refuse("scoring_func", "", "sigmoid", "any router but a sigmoid")
	b.Refuse("", "expert_gating_func", ggufSigmoid, "any router but a sigmoid")
	b.Refuse("topk_method", "", "noaux_tc", "any method but noaux_tc")
	b.Refuse("moe_layer_freq", "", 1, "leaving experts out of later layers")

	e := b.readExperts("n_routed_experts")
	b.Refuse("num_experts", "", e.Count, "disagreeing with n_routed_experts")
	e.Sigmoid, e.Normalized = true, b.Flag("norm_topk_prob", "expert_weights_norm", !b.IsGGUF())
	e.Scale = float32(b.Positive("routed_scaling_factor", "expert_weights_scale", 1))
	e.Groups = b.Size("n_group", "expert_group_count", 1)
	e.GroupsUsed = b.Size("topk_group", "expert_group_used_count", e.Groups)
	if e.Count%e.Groups != 0 || e.GroupsUsed > e.Groups || e.Count/e.Groups*e.GroupsUsed < e.Used {
		b.Failf("each token cannot use %d of %d experts from %d of %d equal groups", e.Used, e.Count, e.GroupsUsed, e.Groups)
	}
	if b.Number("n_shared_experts", "expert_shared_count", 0) != 0 {
		e.Shared = SharedExpert{size: e.Size * b.Size("n_shared_experts", "expert_shared_count", Required), name: "shared_experts"}
	}

	leading, kinds := b.Number("first_k_dense_replace", "leading_dense_block_count", 0), b.PerLayer("mlp_layer_types", "dense", "sparse")
	for layer := range e.Dense {
		if e.Dense[layer] = float64(layer) < leading; kinds != nil {
			e.Dense[layer] = kinds[layer] == "dense"
		}
	}
	return e
}
