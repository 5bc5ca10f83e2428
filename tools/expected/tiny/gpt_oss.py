"""gpt-oss, with the keys of its published config.json."""

from typing import Any

from tiny import Converted, shape


def reach_the_clamps(model: Any) -> None:
    for layer in model.model.layers:
        layer.mlp.experts.gate_up_proj.mul_(4)
        layer.mlp.experts.down_proj.div_(16)
        layer.self_attn.sinks.mul_(4).add_(3)


YARN = {"rope_type": "yarn", "factor": 4.0, "beta_fast": 32.0, "beta_slow": 1.0, "truncate": False}

RECIPES = {
    "gpt-oss": Converted(
        shape("gpt_oss", 32, 32, 4, 2)
        | {
            "architectures": ["GptOssForCausalLM"],
            "attention_bias": True,
            "experts_per_token": 2,
            "head_dim": 16,
            "hidden_act": "silu",
            "initial_context_length": 128,
            "layer_types": ["sliding_attention", "full_attention"],
            "num_experts_per_tok": 2,
            "num_local_experts": 4,
            "rope_scaling": YARN | {"original_max_position_embeddings": 128},
            "rope_theta": 150000,
            "sliding_window": 24,
            "swiglu_limit": 7.0,
            "tie_word_embeddings": False,
        },
        mlx=False,  # mlx-lm reads only the quantized form.
        adjust=reach_the_clamps,
    ),
}
