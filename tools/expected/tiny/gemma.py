"""Gemma 3 and 4. Between them, the recipes have each way in which the published sizes and their files differ."""

from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file, save_file

from tiny import Converted, shape

LOCAL, GLOBAL = "sliding_attention", "full_attention"


def text(kind: str, layers: int, **settings: Any) -> dict[str, Any]:
    common = {"num_hidden_layers": layers, "head_dim": 16, "sliding_window": 24, "architectures": None}
    return shape(f"{kind}_text", 32, 32, 2, 1) | common | {"hidden_activation": "gelu_pytorch_tanh"} | settings


def gemma4(layer_types: list[str], **settings: Any) -> dict[str, Any]:
    rope = {
        GLOBAL: {"rope_type": "proportional", "partial_rotary_factor": 0.25, "rope_theta": 1e6},
        LOCAL: {"rope_type": "default", "rope_theta": 1e4},
    }
    common = {"layer_types": layer_types, "rope_parameters": rope, "final_logit_softcapping": 3.0}
    return text("gemma4", len(layer_types), **common, **settings)


def temper_attention(model: Any) -> None:
    """Gemma 4 leaves the scaling of scores to its norms' weights."""
    for name, values in model.named_parameters():
        if name.endswith("q_norm.weight"):
            values.div_(4)


def add_unused_keys(folder: Path) -> None:
    """The published checkpoints have keys even in the layers that share another's."""
    tensors = load_file(folder / "model.safetensors")
    tensors["model.language_model.layers.2.self_attn.k_proj.weight"] = torch.zeros(16, 32, dtype=torch.bfloat16)
    save_file(tensors, folder / "model.safetensors", {"format": "pt"})


SIGLIP = {"hidden_size": 4, "intermediate_size": 4, "num_hidden_layers": 1, "num_attention_heads": 1}

RECIPES = {
    "gemma3": Converted(
        {
            "model_type": "gemma3",
            "architectures": ["Gemma3ForConditionalGeneration"],
            "vocab_size": 67,
            "mm_tokens_per_image": 1,
            "vision_config": SIGLIP | {"image_size": 2, "patch_size": 2, "vision_use_head": False},
            "text_config": text(
                "gemma3",
                6,
                query_pre_attn_scalar=16,
                rope_scaling={"rope_type": "linear", "factor": 8.0},
                rope_local_base_freq=10000.0,
                sliding_window_pattern=6,
            ),
        }
    ),
    # Neither GGUF nor mlx-lm can describe this one.
    "gemma3-text": Converted(
        text(
            "gemma3",
            2,
            architectures=["Gemma3ForCausalLM"],
            layer_types=[GLOBAL, LOCAL],
            query_pre_attn_scalar=10,
            final_logit_softcapping=3.0,
            rope_parameters={
                GLOBAL: {"rope_type": "linear", "factor": 2.0, "rope_theta": 5e4},
                LOCAL: {"rope_type": "default", "rope_theta": 300.0},
            },
        ),
        gguf={},
        mlx=False,
    ),
    "gemma4": Converted(
        {
            "model_type": "gemma4",
            "architectures": ["Gemma4ForConditionalGeneration"],
            "vocab_size": 67,
            "text_config": gemma4(
                [LOCAL, GLOBAL, LOCAL, GLOBAL],
                global_head_dim=32,
                num_kv_shared_layers=2,
                use_double_wide_mlp=True,
                hidden_size_per_layer_input=8,
                vocab_size_per_layer_input=67,
            ),
        },
        adjust=temper_attention,
        rewrite=add_unused_keys,
    ),
    "gemma4-experts": Converted(
        gemma4(
            [LOCAL, GLOBAL],
            architectures=["Gemma4ForCausalLM"],
            num_attention_heads=4,
            num_key_value_heads=2,
            global_head_dim=32,
            num_global_key_value_heads=1,
            attention_k_eq_v=True,
            num_kv_shared_layers=0,
            use_double_wide_mlp=False,
            hidden_size_per_layer_input=0,
            enable_moe_block=True,
            num_experts=4,
            top_k_experts=2,
            moe_intermediate_size=16,
            use_bidirectional_attention="vision",
        ),
        adjust=temper_attention,
    ),
    # As transformers now saves it, and with global heads of the real size.
    "gemma4-unified": Converted(
        gemma4(
            [LOCAL, GLOBAL],
            model_type="gemma4_unified_text",
            architectures=["Gemma4UnifiedForCausalLM"],
            hidden_size=16,
            attention_k_eq_v=True,
            per_layer_config={"1": {"head_dim": 512}},
        ),
        gguf={},
        mlx=False,
        adjust=temper_attention,
    ),
}
