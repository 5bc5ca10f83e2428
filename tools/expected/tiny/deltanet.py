"""Hybrids of attention and a delta net: Qwen3.5, Qwen3-Next and GLM-5.3-Flash, with the published settings' keys."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file, save_file

from tiny import Converted, shape

LINEAR, FULL, SPARSE = "linear_attention", "full_attention", "deepseek_sparse_attention"
EXPERTS = 4


def qwen(kind: str) -> dict[str, Any]:
    """Three value heads share each of two key heads, so that GGUF's order of them is not its own inverse."""
    return shape(kind, 32, 32, 2, 1) | {
        "num_hidden_layers": 3,
        "full_attention_interval": 2,
        "head_dim": 32,
        "hidden_act": "silu",
        "rms_norm_eps": 1e-6,
        "linear_conv_kernel_dim": 4,
        "linear_key_head_dim": 16,
        "linear_value_head_dim": 16,
        "linear_num_key_heads": 2,
        "linear_num_value_heads": 6,
        "mlp_only_layers": [],
        "partial_rotary_factor": 0.25,
    }


def multimodal(kind: str, name: str, text: dict[str, Any], vision: dict[str, Any]) -> dict[str, Any]:
    tower = {
        "depth": 1,
        "hidden_size": 8,
        "intermediate_size": 8,
        "num_heads": 1,
        "out_hidden_size": 8,
        "patch_size": 2,
    }
    return {
        "model_type": kind,
        "architectures": [f"{name}ForConditionalGeneration"],
        "text_config": {key: value for key, value in text.items() if key != "architectures"},
        "vision_config": tower | vision,
        "image_token_id": 1000,
        "video_token_id": 1001,
        "tie_word_embeddings": False,
    }


def qwen3_5(kind: str, name: str, more: dict[str, Any]) -> dict[str, Any]:
    text = qwen(f"{kind}_text") | {
        "layer_types": [LINEAR, FULL, LINEAR],
        "attn_output_gate": True,
        "output_gate_type": "swish",
        "mamba_ssm_dtype": "float32",
        "mtp_num_hidden_layers": 1,
        "mtp_use_dedicated_embeddings": False,
        "rope_parameters": {
            "rope_type": "default",
            "rope_theta": 1000,
            "partial_rotary_factor": 0.25,
            "mrope_interleaved": True,
            "mrope_section": [2, 1, 1],
        },
    }
    settings = {key: value for key, value in (text | more).items() if value is not None}
    config = multimodal(kind, name, settings, {"num_position_embeddings": 4})
    return config | {"language_model_only": False, "vision_start_token_id": 1002, "vision_end_token_id": 1003}


QWEN_EXPERTS = {
    "num_experts": EXPERTS,
    "num_experts_per_tok": 2,
    "moe_intermediate_size": 8,
    "shared_expert_intermediate_size": 16,
    "router_aux_loss_coef": 0.001,
}

GLM = shape("glm5_next_text", 32, 32, 2, 2) | {
    "num_hidden_layers": 4,
    "layer_types": [LINEAR, SPARSE, LINEAR, SPARSE],
    "indexer_types": ["full"] * 4,
    "mlp_layer_types": ["dense", "dense", "dense", "sparse"],
    "first_k_dense_replace": 3,
    "linear_attn_config": {
        "num_heads": 2,
        "head_dim": 16,
        "short_conv_kernel_size": 4,
        "gate_lower_bound": -5.0,
        "kda_layers": [0, 2],
        "full_attn_layers": [1, 3],
    },
    "mhc": True,
    "hc_mult": 4,
    "hc_eps": 1e-3,
    "hc_sinkhorn_iters": 3,
    "mla_use_nope": True,
    "head_dim": 0,
    "q_lora_rank": 16,
    "kv_lora_rank": 32,
    "qk_head_dim": 8,
    "qk_nope_head_dim": 8,
    "qk_rope_head_dim": 0,
    "v_head_dim": 12,
    # Far fewer keys than the tokens that are compared. With fewer heads, ReLU would leave ties at 0.
    "index_topk": 32,
    "index_n_heads": 16,
    "index_head_dim": 8,
    "index_kpool": 4,
    "index_kpool_compress": True,
    "index_kpool_always_select_tail": True,
    "index_share_for_mtp_iteration": True,
    "indexer_rope_interleave": True,
    "n_routed_experts": EXPERTS,
    "n_shared_experts": 1,
    "num_experts_per_tok": 2,
    "moe_intermediate_size": 8,
    "moe_router_dtype": "float32",
    "n_group": 1,
    "topk_group": 1,
    "topk_method": "noaux_tc",
    "scoring_func": "sigmoid",
    "norm_topk_prob": True,
    "routed_scaling_factor": 2.5,
    "swiglu_limit": 2.0,
    "num_nextn_predict_layers": 0,
    "pad_token_id": None,
}


def lengthen_memory(model: Any) -> None:
    """Decays near 1 make a state matter across chunks. Qwen's norms, but for the delta net's, are stored less 1."""
    for name, values in model.named_parameters():
        if name.endswith("dt_bias"):
            values.mul_(5).sub_(3)
        elif "norm" in name and "linear_attn" not in name and model.config.model_type.startswith("qwen"):
            values.sub_(1)


def edit_tensors(*edits: Callable[[dict[str, torch.Tensor]], None]) -> Callable[[Path], None]:
    def rewrite(folder: Path) -> None:
        tensors = load_file(folder / "model.safetensors")
        for edit in edits:
            edit(tensors)
        save_file(tensors, folder / "model.safetensors", {"format": "pt"})

    return rewrite


def add_mtp(tensors: dict[str, torch.Tensor]) -> None:
    """Qwen's head for the token after next is one more attention layer, which GGUF counts among the blocks."""
    for name, values in list(tensors.items()):
        if ".layers.1." in name:
            tensors["mtp.layers.0." + name.partition(".layers.1.")[2]] = values.flip(0)
    width, random = tensors["lm_head.weight"].shape[1], torch.Generator().manual_seed(0)
    tensors["mtp.fc.weight"] = (torch.randn(width, 2 * width, generator=random) / width**0.5).bfloat16()
    for norm in ("norm", "pre_fc_norm_embedding", "pre_fc_norm_hidden"):
        tensors[f"mtp.{norm}.weight"] = (torch.randint(-16, 16, (width,), generator=random) / 32).bfloat16()


def make_mtp_mostly_right(tensors: dict[str, torch.Tensor]) -> None:
    """Lets the last token all but decide the next, in the model and in its head alike, and makes both sure of it."""
    for name, values in tensors.items():
        if name.endswith(("o_proj.weight", "out_proj.weight", "down_proj.weight")):
            values.div_(128)
    tensors["lm_head.weight"].mul_(4)
    projection = tensors["mtp.fc.weight"]
    projection.div_(16).add_(torch.eye(*projection.shape))
    tensors["mtp.pre_fc_norm_embedding.weight"].zero_()
    tensors["mtp.norm.weight"] = tensors["model.language_model.norm.weight"].clone()


def stack_experts(tensors: dict[str, torch.Tensor]) -> None:
    """Qwen3.5 is published with the experts of its layers stacked, and those of that head apart."""
    for prefix in [name.removesuffix("0.up_proj.weight") for name in tensors if ".experts.0.up_proj" in name]:
        if not prefix.startswith("mtp."):
            gate, up, down = (
                torch.stack([tensors.pop(f"{prefix}{expert}.{part}_proj.weight") for expert in range(EXPERTS)])
                for part in ("gate", "up", "down")
            )
            tensors[prefix + "gate_up_proj"], tensors[prefix + "down_proj"] = torch.cat([gate, up], 1), down


RECIPES = {
    # The converter fuses the delta net's projections in the dense model, and in no other.
    "qwen3_5": Converted(qwen3_5("qwen3_5", "Qwen3_5", {}), adjust=lengthen_memory, rewrite=edit_tensors(add_mtp)),
    "qwen3_5-mtp": Converted(
        qwen3_5("qwen3_5", "Qwen3_5", {"num_hidden_layers": 2, "layer_types": [LINEAR, FULL]}),
        gguf={},
        mlx=False,
        adjust=lengthen_memory,
        rewrite=edit_tensors(add_mtp, make_mtp_mostly_right),
    ),
    "qwen3_5_moe": Converted(
        qwen3_5("qwen3_5_moe", "Qwen3_5Moe", QWEN_EXPERTS | {"intermediate_size": None}),
        adjust=lengthen_memory,
        rewrite=edit_tensors(add_mtp, stack_experts),
    ),
    "qwen3_next": Converted(
        qwen("qwen3_next")
        | QWEN_EXPERTS
        | {
            "architectures": ["Qwen3NextForCausalLM"],
            "decoder_sparse_step": 1,
            "norm_topk_prob": True,
            "rope_theta": 1000,
            "rope_scaling": None,
            "use_sliding_window": False,
        },
        adjust=lengthen_memory,
        rewrite=edit_tensors(add_mtp),
    ),
    "glm5_next": Converted(
        multimodal("glm5_next", "Glm5Next", GLM, {"projection_intermediate_size": 8}), mlx=False, adjust=lengthen_memory
    ),
}
