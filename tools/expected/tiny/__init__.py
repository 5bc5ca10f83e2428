"""Recipes for tiny random models. Each module has those of some families, as RECIPES."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch


@dataclass
class Recipe:
    """A model whose GGUF file is written here, and whose controls are emulated."""

    config: dict[str, Any]
    dtype: torch.dtype = torch.bfloat16
    shard_size: str = "1GB"
    # If set, only a GGUF file is kept, and its matrices take these types in the model's order.
    matrix_types: str = ""
    # Further GGUF keys, as llama.cpp's converter writes them. None means that GGUF cannot describe the model.
    metadata: dict[str, Any] | None = field(default_factory=dict)


@dataclass
class Converted:
    """A model that llama.cpp's and mlx-lm's own converters copy."""

    config: dict[str, Any]
    # Each GGUF file's name, and the options of llama.cpp's converter for it.
    gguf: dict[str, dict[str, Any]] = field(default_factory=lambda: {"model.gguf": {}})
    mlx: bool = True
    # Changes the random parameters, where those would not exercise a block.
    adjust: Callable[[Any], None] = lambda _: None
    # Gives the saved folder the tensors of the published checkpoints, where transformers writes others.
    rewrite: Callable[[Path], None] = lambda _: None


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
