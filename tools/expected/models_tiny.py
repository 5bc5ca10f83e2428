"""Makes the model package's tiny random models, and their logprobs according to transformers in float32."""

import json
import math
import shutil
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import gguf
import numpy as np
import torch
import transformers
from gguf import GGMLQuantizationType as Type
from models_common import (
    TESTDATA,
    Model,
    gguf_architecture,
    gguf_tensors,
    load,
    logprobs,
    model_class,
    take_gguf_weights,
)
from numpy.typing import NDArray
from safetensors.torch import save_file

# Enough tokens to cross the engine's pages and chunks.
TOKENS = 300
EVERY = 13
# One value that rounds the other way changes all that follows it, so the controls are compared on few tokens.
CONTROL_TOKENS = 12

LLAMA3_SCALING = {
    "rope_type": "llama3",
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 96,
}


@dataclass
class Recipe:
    config: dict[str, Any]
    dtype: torch.dtype = torch.bfloat16
    shard_size: str = "1GB"
    # If set, only a GGUF file is kept, and its matrices take these types in the model's order.
    matrix_types: str = ""
    # Further GGUF keys, as llama.cpp's converter writes them. None means that GGUF cannot describe the model.
    metadata: dict[str, Any] | None = field(default_factory=dict)


def shape(kind: str, hidden: int, feed_forward: int, heads: int, key_value_heads: int) -> dict[str, Any]:
    return {
        "model_type": kind,
        "architectures": [f"{kind.capitalize()}ForCausalLM"],
        "vocab_size": 67,
        "max_position_embeddings": 512,
        "num_hidden_layers": 2,
        "hidden_size": hidden,
        "intermediate_size": feed_forward,
        "num_attention_heads": heads,
        "num_key_value_heads": key_value_heads,
        "rms_norm_eps": 1e-3,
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


def save_random_model(recipe: Recipe, folder: Path) -> None:
    """Gives every norm and bias a value that matters, and attention a clear preference among its keys."""
    config = transformers.AutoConfig.for_model(**json.loads(json.dumps(recipe.config)))
    model = model_class(config).from_config(config).requires_grad_(False)
    for name, parameter in model.named_parameters():
        if parameter.ndim == 2:
            parameter.normal_(0, 1.5 / math.sqrt(parameter.shape[1]))
        else:
            parameter.normal_(1 if "norm" in name else 0, 0.3)
    model.to(recipe.dtype).save_pretrained(folder, max_shard_size=recipe.shard_size)
    (folder / "generation_config.json").unlink()
    # transformers would write only its newest spelling of each setting.
    (folder / "config.json").write_text(json.dumps(recipe.config, indent=1) + "\n")


def random_k_blocks(kind: Type, rows: int, columns: int) -> NDArray[np.uint8]:
    """The gguf package reads K-quants but cannot make them. Any bytes will do, once their scales suit the layer."""
    block_length, block_size = gguf.GGML_QUANT_SIZES[kind]
    count = rows * columns // block_length
    blocks: NDArray[np.uint8] = torch.randint(0, 256, (count, block_size), dtype=torch.uint8).numpy()
    offset, scales = {Type.Q4_K: (0, [3e-4, 2.2e-3]), Type.Q5_K: (0, [1.5e-4, 2.3e-3]), Type.Q6_K: (208, [7e-5])}[kind]
    halves = (torch.tensor(scales) * (0.5 + torch.rand(count, 1))).half().numpy()
    blocks[:, offset : offset + 2 * len(scales)] = halves.view(np.uint8)
    return np.reshape(blocks, (rows, -1))


def save_gguf(recipe: Recipe, model: Model, path: Path) -> None:
    config = model.config
    writer = gguf.GGUFWriter(path, gguf_architecture(model))
    writer.add_context_length(config.max_position_embeddings)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(recipe.config.get("shared_intermediate_size", config.intermediate_size))
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_rope_freq_base(config.rope_parameters["rope_theta"])
    if "head_dim" in recipe.config:
        writer.add_key_length(config.head_dim)
        writer.add_value_length(config.head_dim)
    for key, value in (recipe.metadata or {}).items():
        kind_of_value = gguf.GGUFValueType.UINT32 if type(value) is int else gguf.GGUFValueType.get_type(value)
        writer.add_key_value(f"{writer.arch}.{key}", value, kind_of_value)
    if config.rope_parameters["rope_type"] == "llama3":
        plain = config.rope_parameters["rope_theta"] ** -(
            torch.arange(0, config.head_dim, 2).double() / config.head_dim
        )
        writer.add_tensor("rope_freqs.weight", (plain / model.model.rotary_emb.inv_freq).float().numpy())

    types = iter(recipe.matrix_types.split())
    unquantized = {torch.float32: "F32", torch.float16: "F16", torch.bfloat16: "BF16"}[recipe.dtype]
    for stored_name, name, rows in gguf_tensors(model):
        values = model.get_parameter(name)[rows].numpy()
        kind = Type[next(types, unquantized)] if values.ndim == 2 else Type.F32
        data = random_k_blocks(kind, *values.shape) if kind.name.endswith("_K") else gguf.quantize(values, kind)
        writer.add_tensor(stored_name, data, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def make(name: str, recipe: Recipe, scratch: Path) -> None:
    folder = TESTDATA / "tiny" / name
    folder.mkdir(parents=True)
    weights = (scratch if recipe.matrix_types else folder) / "safetensors"
    save_random_model(recipe, weights)
    model = load(weights)
    if recipe.metadata is not None:
        save_gguf(recipe, model, folder / "model.gguf")
    block_lengths = take_gguf_weights(model, folder / "model.gguf") if recipe.matrix_types else {}

    tokens = torch.randint(0, model.config.get_text_config().vocab_size, (TOKENS,)).tolist()
    positions = torch.arange(0, TOKENS, EVERY)
    expected = {
        "tokens": torch.tensor(tokens).float(),
        "positions": positions.float(),
        "exact": logprobs(model, tokens, "exact", block_lengths)[positions],
    }
    for control in ("int8", "bf16"):
        expected[control] = logprobs(model, tokens[:CONTROL_TOKENS], control, block_lengths)
    save_file(expected, folder / "expected.safetensors")


def main() -> None:
    shutil.rmtree(TESTDATA / "tiny", ignore_errors=True)
    for seed, (name, recipe) in enumerate(RECIPES.items()):
        torch.manual_seed(seed)
        with tempfile.TemporaryDirectory() as scratch:
            make(name, recipe, Path(scratch))


if __name__ == "__main__":
    main()
