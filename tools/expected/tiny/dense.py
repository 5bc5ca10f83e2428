"""Llama and its dense relatives."""

import torch

from tiny import Recipe, shape

LLAMA3_SCALING = {
    "rope_type": "llama3",
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 96,
}

# Like the windows below, YaRN's original context is far shorter than the text.
YARN = {"rope_type": "yarn", "rope_theta": 100.0, "factor": 8.0, "original_max_position_embeddings": 64}
YARN_KEYS = {"rope.scaling.type": "yarn", "rope.scaling.factor": 8.0, "rope.scaling.original_context_length": 64}
MINISTRAL3 = shape("ministral3", 16, 24, 2, 1) | {
    "head_dim": 16,
    "rope_parameters": YARN
    | {"beta_fast": 4.0, "beta_slow": 2.0, "mscale": 1.0, "mscale_all_dim": 0.5, "llama_4_scaling_beta": 0.25},
}

GRANITE = {"attention_multiplier": 0.5, "embedding_multiplier": 3, "residual_multiplier": 0.625, "logits_scaling": 0.75}
GRANITE_KEYS = {"attention.scale": 0.5, "embedding_scale": 3.0, "residual_scale": 0.625, "logit_scale": 0.75}
GRANITE4 = {
    "layer_types": ["attention", "attention"],
    "shared_intermediate_size": 21,
    "num_local_experts": 0,
    "num_experts_per_tok": 0,
    "mamba_n_heads": 4,
    "tie_word_embeddings": True,
}
GRANITE4_KEYS = {
    "attention.head_count_kv": [1, 1],
    "expert_count": 0,
    "expert_used_count": 0,
    "expert_shared_feed_forward_length": 21,
    "ssm.conv_kernel": 4,
    "ssm.time_step_rank": 4,
}

RECIPES = {
    "llama": Recipe(shape("llama", 36, 50, 3, 3) | {"attention_bias": True, "mlp_bias": True}, torch.float32),
    "llama-linear": Recipe(
        shape("llama", 24, 33, 2, 1) | {"rope_theta": 5000, "rope_scaling": {"type": "linear", "factor": 2.5}},
        metadata={"rope.scaling.type": "linear", "rope.scaling.factor": 2.5},
    ),
    "llama3": Recipe(
        shape("llama", 28, 270, 4, 2)
        | {"head_dim": 20, "tie_word_embeddings": True, "rope_theta": 500.0, "rope_scaling": LLAMA3_SCALING}
    ),
    "qwen2": Recipe(
        shape("qwen2", 42, 58, 7, 1) | {"rope_theta": 1e6, "use_sliding_window": False, "sliding_window": 16},
        torch.float16,
        shard_size="24KB",
    ),
    "qwen3": Recipe(
        shape("qwen3", 34, 45, 4, 2)
        | {"head_dim": 48, "tie_word_embeddings": True, "rope_parameters": {"rope_type": "default", "rope_theta": 1e5}}
    ),
    "llama-quantized": Recipe(
        shape("llama", 256, 96, 2, 1) | {"head_dim": 32},
        matrix_types="Q4_K  Q5_K Q4_0 Q6_K Q5_0 Q4_K Q8_0 Q4_1  Q5_1 F32 BF16 F16 Q6_K Q5_K Q4_0  Q8_0",
    ),
    "qwen3-quantized": Recipe(
        shape("qwen3", 256, 288, 2, 2) | {"head_dim": 16, "num_hidden_layers": 1, "tie_word_embeddings": True},
        matrix_types="Q6_K  Q4_1 Q5_K Q5_0 Q8_0 Q4_K Q4_0 Q5_1",
    ),
    "granite": Recipe(shape("granite", 24, 30, 2, 1) | GRANITE | {"attention_bias": True}, metadata=GRANITE_KEYS),
    "granite4": Recipe(
        shape("granitemoehybrid", 24, 30, 2, 1) | GRANITE | GRANITE4 | {"position_embedding_type": "rope"},
        metadata=GRANITE_KEYS | GRANITE4_KEYS | {"rope.scaling.finetuned": True},
    ),
    "granite4-nope": Recipe(
        shape("granitemoehybrid", 16, 30, 2, 1) | GRANITE | GRANITE4 | {"position_embedding_type": "nope"},
        metadata=GRANITE_KEYS | GRANITE4_KEYS | {"rope.scaling.finetuned": False},
    ),
    "smollm3": Recipe(
        shape("smollm3", 16, 20, 1, 1) | {"num_hidden_layers": 5, "pad_token_id": None, "rope_scaling": YARN},
        metadata=YARN_KEYS,
    ),
    "mistral": Recipe(shape("mistral", 16, 24, 2, 1) | {"head_dim": 12, "sliding_window": 40}, metadata=None),
    "ministral": Recipe(
        shape("ministral", 16, 24, 2, 1)
        | {"head_dim": 12, "sliding_window": 150, "layer_types": ["full_attention", "sliding_attention"]},
        metadata=None,
    ),
    "ministral3": Recipe(
        MINISTRAL3,
        metadata=YARN_KEYS
        | {"rope.scaling.yarn_beta_fast": 4.0, "rope.scaling.yarn_beta_slow": 2.0}
        | {"rope.scaling.yarn_log_multiplier": 0.5, "attention.temperature_scale": 0.25},
    ),
    "mistral3": Recipe(
        {
            "model_type": "mistral3",
            "architectures": ["Mistral3ForConditionalGeneration"],
            "image_token_index": 99,
            "text_config": MINISTRAL3 | {"architectures": None, "sliding_window": 100},
            "vision_config": {"model_type": "pixtral", "num_hidden_layers": 1, "num_attention_heads": 1}
            | {"hidden_size": 4, "intermediate_size": 4, "image_size": 4, "patch_size": 2},
        },
        metadata=None,
    ),
}
