"""Makes versions of the tiny models that real servers can run, for ci/e2e/architectures_test.go.

Usage: PYTHONPATH=tools/expected python tools/served_models.py FOLDER [NAME...]
Each model gets FOLDER/NAME, with safetensors/, BF16.gguf and its MLX folders.
"""

import json
import re
import shutil
import sys
import zlib
from dataclasses import replace
from pathlib import Path
from typing import Any

import converters
import torch
from models_tiny import save_random_checkpoint
from tiny import Converted, deltanet, experts, gemma, gpt_oss, latent

CANARY = Path(__file__).resolve().parents[1] / "reference-engine/canary/model"
VOCABULARY: dict[str, int] = json.loads((CANARY / "tokenizer.json").read_text())["model"]["vocab"]
CANARY_CONFIG = json.loads((CANARY / "config.json").read_text())
RECIPES = deltanet.RECIPES | experts.RECIPES | gemma.RECIPES | gpt_oss.RECIPES | latent.RECIPES

# mlx-lm does not say which tokens it chose, so a reply's text has to. No word starts another, or merges with the next.
CAPITALIZED = [text for text in VOCABULARY if re.fullmatch("[A-Z][a-z]+", text)]
WORDS = [word for word in CAPITALIZED if sum(other.startswith(word) for other in CAPITALIZED) == 1]

# These replace a recipe's own, where it has them. Quantizers want rows that are multiples of 32.
SIZES = {
    "vocab_size": CANARY_CONFIG["vocab_size"],
    "vocab_size_per_layer_input": CANARY_CONFIG["vocab_size"],
    "max_position_embeddings": 4096,
    "hidden_size": 64,
    "intermediate_size": 64,
    "moe_intermediate_size": 32,
    "shared_expert_intermediate_size": 32,
    "q_lora_rank": 32,
    "final_logit_softcapping": 30.0,
    # More than fidelity/short reaches, and half of fidelity/long.
    "index_topk": 256,
}

# Each model, with what else differs from its recipe.
MODELS: dict[str, dict[str, Any]] = {
    "granitemoe": {},
    "qwen3moe": {},
    "glm4moe": {},
    # K-quants want rows of 256.
    "qwen3_5": {"hidden_size": 256},
    "qwen3_5_moe": {},
    # llama.cpp 9222 takes only every fourth of its layers for attention.
    "qwen3_next": {"num_hidden_layers": 4, "full_attention_interval": 4},
    "deepseek3": {},
    "glm4moelite": {},
    # Neither server has layers that share a selection.
    "glmmoedsa": {"indexer_types": ["full"] * 3, "index_topk_freq": 1},
    # Both servers ignore "truncate": false.
    "gpt-oss-mxfp4": {"rope_scaling": gpt_oss.CONFIG["rope_scaling"] | {"truncate": True}},
    "gemma3": {},
    # Its recipe adds a tensor of this size.
    "gemma4": {"hidden_size": 32},
    "gemma4-experts": {},
}
# llama.cpp 9222 refuses the layers with which these predict a further token.
WITHOUT_MTP = ("qwen3_next", "glm4moelite")

# Each model's MLX folders. On a CPU, MLX runs experts only in float32 or quantized.
FLOAT32: dict[str, dict[str, Any]] = {"mlx": {"float32": True}}
MLX: dict[str, dict[str, dict[str, Any]]] = dict.fromkeys(MODELS, FLOAT32) | {
    "qwen3_5": {"mlx": {}, "mlx-mxfp4": {"mode": "mxfp4", "group_size": 32, "bits": 4}},
    "qwen3_5_moe": {"mlx": {"mode": "affine", "group_size": 32, "bits": 4}},
    "gpt-oss-mxfp4": {"mlx": {}},
    "gemma4": {"mlx": {}},
}


def resized(config: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    config = config | {key: value for key, value in SIZES.items() if key in config}
    ends = {"bos_token_id": CANARY_CONFIG["bos_token_id"], "eos_token_id": CANARY_CONFIG["eos_token_id"]}
    if "text_config" in config:
        return config | ends | {"text_config": resized(config["text_config"], changes)}
    return config | ends | changes


def write_words(model: Any) -> None:
    """Has the model prefer a few tokens at each step, all of them among WORDS.

    The last norm's random signs keep a model with a tied embedding from repeating its input.
    """
    model.get_decoder().norm.weight.normal_(0, 2.5).mul_(16).round_().div_(16)
    output = model.get_output_embeddings().weight
    scales = torch.full((len(output), 1), 0.25)
    scales[[VOCABULARY[word] for word in WORDS]] = 1
    output.mul_(scales)


def add_tokenizer(folder: Path) -> None:
    for name in ("tokenizer.json", "tokenizer_config.json", "generation_config.json"):
        shutil.copy(CANARY / name, folder)


def save_checkpoint(recipe: Converted, changes: dict[str, Any], folder: Path) -> None:
    def adjust(model: Any) -> None:
        recipe.adjust(model)
        write_words(model)

    config = resized(recipe.config, changes)
    save_random_checkpoint(replace(recipe, config=config, adjust=adjust), folder)
    # A recipe that adds a setting writes its own sizes with it.
    written = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(written | config, indent=1))
    add_tokenizer(folder)


def save_gguf(folder: Path, path: Path, mtp: bool) -> None:
    """The converter knows tokenizers by their hashes, and expects each family's own."""
    converter = converters.gguf_converter(folder, path, mtp=mtp)
    converter.get_vocab_base_pre = lambda _: "qwen2"
    converter.set_vocab = converter._set_vocab_gpt2
    converter._SHARED_INPUT_MERGES = ()  # llama.cpp 9222 cannot read Qwen3.5's fused projections.
    converter.write()


def main(root: Path, names: list[str]) -> None:
    copies = []
    for name in names or MODELS:
        torch.manual_seed(zlib.crc32(name.encode()))
        weights = root / name / "safetensors"
        save_checkpoint(RECIPES[name], MODELS[name], weights)
        save_gguf(weights, root / name / "BF16.gguf", name not in WITHOUT_MTP)
        copies += [(weights, root / name / folder, json.dumps(options)) for folder, options in MLX[name].items()]
    converters.each_to_mlx(copies)
    for _, target, _ in copies:
        add_tokenizer(target)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
