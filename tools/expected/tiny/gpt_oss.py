"""gpt-oss, with the keys of its published config.json."""

import json
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file, save_file

from tiny import Converted, shape

CONFIG: dict[str, Any] = shape("gpt_oss", 32, 32, 4, 2) | {
    "architectures": ["GptOssForCausalLM"],
    "attention_bias": True,
    "experts_per_token": 2,
    "head_dim": 16,
    "hidden_act": "silu",
    "initial_context_length": 128,
    "layer_types": ["sliding_attention", "full_attention"],
    "num_experts_per_tok": 2,
    "num_local_experts": 4,
    "rope_scaling": {
        "rope_type": "yarn",
        "factor": 4.0,
        "beta_fast": 32.0,
        "beta_slow": 1.0,
        "truncate": False,
        "original_max_position_embeddings": 128,
    },
    "rope_theta": 150000,
    "sliding_window": 24,
    "swiglu_limit": 7.0,
    "tie_word_embeddings": False,
}


def reach_the_clamps(model: Any) -> None:
    for layer in model.model.layers:
        layer.mlp.experts.gate_up_proj.mul_(4)
        layer.mlp.experts.down_proj.div_(16)
        layer.self_attn.sinks.mul_(4).add_(3)


def pack_experts(folder: Path) -> None:
    """Replaces the experts' matrices with random ones in MXFP4, which is how the model is published."""
    tensors = load_file(folder / "model.safetensors")
    for name in [name for name in tensors if name.endswith("_proj")]:
        experts, inputs, outputs = tensors.pop(name).shape
        blocks, exponent = (experts, outputs, inputs // 32), 124 if "gate_up" in name else 118
        tensors[f"{name}_blocks"] = torch.randint(0, 256, (*blocks, 16), dtype=torch.uint8)
        tensors[f"{name}_scales"] = torch.randint(exponent, exponent + 3, blocks, dtype=torch.uint8)
    save_file(tensors, folder / "model.safetensors", {"format": "pt"})
    kept = ["model.layers.*.self_attn", "model.layers.*.mlp.router", "model.embed_tokens", "lm_head"]
    config = CONFIG | {"quantization_config": {"modules_to_not_convert": kept, "quant_method": "mxfp4"}}
    (folder / "config.json").write_text(json.dumps(config, indent=1) + "\n")


RECIPES = {
    "gpt-oss": Converted(CONFIG, mlx=False, adjust=reach_the_clamps),  # mlx-lm reads only the quantized form.
    "gpt-oss-mxfp4": Converted(CONFIG, adjust=reach_the_clamps, rewrite=pack_experts),
}
