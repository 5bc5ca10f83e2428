"""Makes the model package's tiny random models, and their logprobs according to transformers in float32.

With names as arguments, it makes only those.
"""

import importlib
import json
import math
import pkgutil
import shutil
import sys
import tempfile
import zlib
from pathlib import Path

import converters
import gguf
import mtp
import numpy as np
import tiny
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
from tiny import Converted, Recipe

# Enough tokens to cross the engine's pages and chunks.
TOKENS = 300
EVERY = 13
# One value that rounds the other way changes all that follows it, so the controls are compared on few tokens.
CONTROL_TOKENS = 12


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


def save_random_checkpoint(recipe: Converted, folder: Path) -> None:
    """Like save_random_model, for stacked experts, convolutions and the routers' buffers too."""
    config = transformers.AutoConfig.for_model(**json.loads(json.dumps(recipe.config)))
    model = model_class(config).from_config(config).requires_grad_(False)
    for name, values in model.state_dict().items():
        if values.is_floating_point() and values.ndim >= 2:
            values.normal_(0, 1.5 / math.sqrt(values.shape[-1]))
        elif values.is_floating_point():
            # Coarse, so that a converter can add 1 in bfloat16 and lose nothing.
            values.normal_(1 if "norm" in name or "scal" in name else 0, 0.3).mul_(32).round_().div_(32)
    recipe.adjust(model)
    model.to(torch.bfloat16).save_pretrained(folder)
    (folder / "generation_config.json").unlink(missing_ok=True)
    (folder / "config.json").write_text(json.dumps(recipe.config, indent=1) + "\n")
    recipe.rewrite(folder)


def save_expected(model: Model, folder: Path, controls: tuple[str, ...], block_lengths: dict[str, int]) -> None:
    tokens = torch.randint(0, model.config.get_text_config().vocab_size, (TOKENS,)).tolist()
    positions = torch.arange(0, TOKENS, EVERY)
    expected = {
        "tokens": torch.tensor(tokens).float(),
        "positions": positions.float(),
        "exact": logprobs(model, tokens, "exact", block_lengths)[positions],
    }
    for control in controls:
        expected[control] = logprobs(model, tokens[:CONTROL_TOKENS], control, block_lengths)
    save_file(expected, folder / "expected.safetensors")


def make(recipe: Recipe, folder: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        weights = (Path(scratch) if recipe.matrix_types else folder) / "safetensors"
        save_random_model(recipe, weights)
        model = load(weights)
        if recipe.metadata is not None:
            save_gguf(recipe, model, folder / "model.gguf")
        block_lengths = take_gguf_weights(model, folder / "model.gguf") if recipe.matrix_types else {}
        save_expected(model, folder, ("int8", "bf16"), block_lengths)


def make_converted(recipe: Converted, folder: Path) -> None:
    weights = folder / "safetensors"
    save_random_checkpoint(recipe, weights)
    model = load(weights)
    save_expected(model, folder, (), {})
    mtp.save_expected(model, folder)
    for name, options in recipe.gguf.items():
        converters.to_gguf(weights, folder / name, **options)
    if recipe.mlx:
        converters.to_mlx(weights, folder / "mlx")


def main(names: list[str]) -> None:
    for module in pkgutil.iter_modules(tiny.__path__):
        for index, (name, recipe) in enumerate(importlib.import_module(f"tiny.{module.name}").RECIPES.items()):
            if names and name not in names:
                continue
            folder = TESTDATA / "tiny" / name
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(parents=True)
            if isinstance(recipe, Converted):
                torch.manual_seed(zlib.crc32(name.encode()))
                make_converted(recipe, folder)
            else:
                torch.manual_seed(index)
                make(recipe, folder)


if __name__ == "__main__":
    main(sys.argv[1:])
