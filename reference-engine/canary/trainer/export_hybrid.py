"""Names the hybrid's weights and settings as Qwen3.5's checkpoints with experts do."""

from typing import Any

import torch
from torch import Tensor

import delta_net
from attention import Attention
from export import rotary_order
from feed_forward import CHOSEN, EXPERT_WIDTH, EXPERTS, SHARED_WIDTH, Experts
from hybrid import Hybrid
from shapes import ROPE_BASE, Shape

Tensors = dict[str, Tensor]


@torch.no_grad()
def tensors(network: Hybrid) -> Tensors:
    torch.manual_seed(0)
    # Norms are stored less 1, and lose precision unless they are near it.
    embeddings, scale, head = network.embeddings(), network.gain.mean(), network.head
    result = {
        "model.embed_tokens.weight": embeddings,
        "model.norm.weight": network.gain / scale - 1,
        "lm_head.weight": embeddings * scale,
    }
    for i, layer in enumerate(network.layers):
        recurrent = delta_tensors(network.delta_nets[i]) | expert_tensors(network.delta_experts[i])
        result |= within(f"model.layers.{2 * i}", recurrent)
        attending = attention_tensors(layer.attention) | expert_tensors(layer.feed_forward)
        result |= within(f"model.layers.{2 * i + 1}", attending)
    token_gain, state_gain = any_gain(network.shape.hidden), any_gain(network.shape.hidden)
    result |= {
        "mtp.pre_fc_norm_embedding.weight": token_gain - 1,
        "mtp.pre_fc_norm_hidden.weight": state_gain - 1,
        "mtp.fc.weight": head.join / torch.cat([token_gain, state_gain]),
        "mtp.norm.weight": head.gain / scale - 1,
    }
    drafting = attention_tensors(head.layer.attention) | expert_tensors(head.layer.feed_forward, stacked=False)
    return result | within("mtp.layers.0", drafting)


def within(prefix: str, named: Tensors) -> Tensors:
    return {f"{prefix}.{name}": x for name, x in named.items()}


def any_gain(size: int) -> Tensor:
    """Training needs no gain before a matrix. One is divided out of the matrix, so that a server must apply it."""
    return 1 + torch.randint(-20, 21, (size,)) / 64


def attention_tensors(attention: Attention) -> Tensors:
    shape, order, gain = attention.shape, rotary_order(attention.shape), any_gain(attention.shape.hidden)
    assert attention.gate is not None
    heads = (attention.query, attention.gate, attention.key)
    query, gate, key = (x.unflatten(0, (-1, shape.head_size)) for x in heads)
    named = {
        "q_proj.weight": torch.cat([query[:, order], gate], 1).flatten(0, 1) / gain,
        "k_proj.weight": key[:, order].flatten(0, 1) / gain,
        "v_proj.weight": attention.value / gain,
        "o_proj.weight": attention.output,
        "q_norm.weight": attention.query_gain[order] - 1,
        "k_norm.weight": attention.key_gain[order] - 1,
    }
    return {"input_layernorm.weight": gain - 1} | within("self_attn", named)


def delta_tensors(net: delta_net.DeltaNet) -> Tensors:
    gain = any_gain(net.mixed.shape[1])
    named = {
        "in_proj_qkv.weight": net.mixed / gain,
        "in_proj_z.weight": net.gate / gain,
        "in_proj_b.weight": net.strength / gain,
        "in_proj_a.weight": net.step / gain,
        "conv1d.weight": net.taps[:, None],
        "A_log": net.rates.log(),
        "dt_bias": torch.full_like(net.rates, delta_net.STEP_BIAS),
        "norm.weight": net.gain,
        "out_proj.weight": net.output,
    }
    return {"input_layernorm.weight": gain - 1} | within("linear_attn", named)


def expert_tensors(experts: Experts, stacked: bool = True) -> Tensors:
    """The model's routed experts are published stacked, and the head's apart."""
    gain = any_gain(experts.gate.shape[1])
    named = {"gate.weight": experts.router / gain, "shared_expert_gate.weight": experts.shared_gate / gain}
    routed = {}
    for part, weight, axis in [
        ("gate", experts.gate / gain, 0),
        ("up", experts.up / gain, 0),
        ("down", experts.down, 1),
    ]:
        shared, *routed[part] = weight.split([SHARED_WIDTH] + [EXPERT_WIDTH] * EXPERTS, axis)
        named[f"shared_expert.{part}_proj.weight"] = shared
    if stacked:
        gate, up, down = map(torch.stack, routed.values())
        named |= {"experts.gate_up_proj": torch.cat([gate, up], 1), "experts.down_proj": down}
    else:
        named |= {f"experts.{i}.{part}_proj.weight": x for part in routed for i, x in enumerate(routed[part])}
    return {"post_attention_layernorm.weight": gain - 1} | within("mlp", named)


def config(shape: Shape) -> dict[str, Any]:
    return {
        "architectures": ["Qwen3_5MoeForCausalLM"],
        "model_type": "qwen3_5_moe_text",
        "num_hidden_layers": 2 * shape.layers,
        "full_attention_interval": 2,
        "layer_types": ["linear_attention", "full_attention"] * shape.layers,
        "attn_output_gate": True,
        "partial_rotary_factor": shape.rotated,
        "rope_parameters": {
            "rope_type": "default",
            "rope_theta": ROPE_BASE**shape.rotated,
            "partial_rotary_factor": shape.rotated,
            "mrope_interleaved": True,
            "mrope_section": [6, 5, 5],
        },
        "linear_conv_kernel_dim": delta_net.TAPS,
        "linear_key_head_dim": delta_net.SIZE,
        "linear_value_head_dim": delta_net.SIZE,
        "linear_num_key_heads": delta_net.KEY_HEADS,
        "linear_num_value_heads": delta_net.VALUE_HEADS,
        "mamba_ssm_dtype": "float32",
        "num_experts": EXPERTS,
        "num_experts_per_tok": CHOSEN,
        "moe_intermediate_size": EXPERT_WIDTH,
        "shared_expert_intermediate_size": SHARED_WIDTH,
        "mtp_num_hidden_layers": 1,
        "mtp_use_dedicated_embeddings": False,
        "tie_word_embeddings": False,
    }
