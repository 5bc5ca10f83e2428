"""Mixtures of experts over plain attention."""

from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file, save_file

from tiny import Converted, shape


def stack_experts(folder: Path) -> None:
    """Gives the experts the layout that transformers has in memory."""
    tensors = load_file(folder / "model.safetensors")
    for prefix in [name.removesuffix("0.up_proj.weight") for name in tensors if name.endswith(".0.up_proj.weight")]:
        count = sum(name.startswith(prefix) for name in tensors) // 3
        gate, up, down = (
            torch.stack([tensors.pop(f"{prefix}{expert}.{part}_proj.weight") for expert in range(count)])
            for part in ("gate", "up", "down")
        )
        tensors |= {f"{prefix}gate_up_proj": torch.cat([gate, up], 1), f"{prefix}down_proj": down}
    save_file(tensors, folder / "model.safetensors", {"format": "pt"})


def add_prediction_layer(folder: Path) -> None:
    """GLM's checkpoints end with a layer that predicts a further token, which transformers leaves out."""
    tensors = load_file(folder / "model.safetensors")
    norm = tensors["model.norm.weight"]
    layer = {name.removeprefix("model.layers.2."): values for name, values in tensors.items() if ".layers.2." in name}
    layer |= {f"{name}.weight": norm for name in ("enorm", "hnorm", "shared_head.norm")}
    layer["eh_proj.weight"] = torch.randn(len(norm), 2 * len(norm)).bfloat16()
    tensors |= {f"model.layers.3.{name}": values.flip(0) for name, values in layer.items()}
    save_file(tensors, folder / "model.safetensors", {"format": "pt"})


def soften_corrections(model: Any) -> None:
    """Lets the tokens, and not the biases alone, decide between the experts."""
    for name, values in model.state_dict().items():
        if name.endswith("e_score_correction_bias"):
            values.sub_(values.mean()).div_(3)


QWEN = shape("qwen3_moe", 32, 24, 2, 1) | {
    "architectures": ["Qwen3MoeForCausalLM"],
    "head_dim": 16,
    "rope_theta": 1000.0,
    "tie_word_embeddings": False,
    "moe_intermediate_size": 12,
    "num_experts": 6,
    "num_experts_per_tok": 3,
    "decoder_sparse_step": 1,
    "mlp_only_layers": [],
    "norm_topk_prob": True,
    "router_aux_loss_coef": 0.001,
    "use_sliding_window": False,
    "max_window_layers": 2,
}

RECIPES = {
    "granitemoe": Converted(
        shape("granitemoe", 32, 16, 2, 1)
        | {
            "architectures": ["GraniteMoeForCausalLM"],
            "rope_theta": 1500.0,
            "attention_bias": False,
            "tie_word_embeddings": True,
            "attention_multiplier": 0.2,
            "embedding_multiplier": 3.0,
            "residual_multiplier": 0.6,
            "logits_scaling": 1.5,
            "num_local_experts": 7,
            "num_experts_per_tok": 3,
        },
    ),
    "qwen3moe": Converted(QWEN),
    # GGUF can describe neither dense layers nor weights that do not add up to 1.
    "qwen3moe-sparse": Converted(
        QWEN | {"num_hidden_layers": 4, "decoder_sparse_step": 2, "mlp_only_layers": [3], "norm_topk_prob": False},
        gguf={},
        mlx=False,
        rewrite=stack_experts,
    ),
    "glm4moe": Converted(
        shape("glm4_moe", 32, 24, 2, 1)
        | {
            "architectures": ["Glm4MoeForCausalLM"],
            "num_hidden_layers": 3,
            "num_nextn_predict_layers": 1,
            "head_dim": 16,
            "partial_rotary_factor": 0.5,
            "rope_theta": 1000.0,
            "rope_scaling": None,
            "attention_bias": True,
            "use_qk_norm": True,
            "tie_word_embeddings": False,
            "first_k_dense_replace": 1,
            "moe_intermediate_size": 8,
            "n_routed_experts": 12,
            "n_shared_experts": 2,
            "num_experts_per_tok": 3,
            "n_group": 4,
            "topk_group": 2,
            "norm_topk_prob": True,
            "routed_scaling_factor": 2.5,
        },
        adjust=soften_corrections,
        rewrite=add_prediction_layer,
    ),
}
