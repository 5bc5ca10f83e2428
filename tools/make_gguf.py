"""Convert a Hugging Face Llama or dense Granite 4 folder with BF16 weights to a GGUF file for llama.cpp and Ollama.

The tests need one file that real servers and the engine can all load, made without PyTorch and by
code that shares nothing with the engine. This covers what SmolLM2 and Granite 4.0 use and refuses the rest.
llama-quantize makes the smaller types from the result.
"""

import argparse
import json
import re
import struct
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

type Json = dict[str, Any]
type BFloat16 = NDArray[np.uint16]  # NumPy has no bfloat16, so these are the raw bits.

LLAMA3_PATTERN = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
PRE_TOKENIZERS = {
    "smollm": [
        {"type": "Digits", "individual_digits": True},
        {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True, "use_regex": True},
    ],
    "dbrx": [
        {"type": "Split", "pattern": {"Regex": LLAMA3_PATTERN}, "behavior": "Removed", "invert": True},
        {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True, "use_regex": False},
    ],
}

ARCHITECTURES = {"llama": "llama", "granitemoehybrid": "granite"}

# Settings that change the arithmetic, each with the only value that this script can express.
PLAIN_LLAMA = {"hidden_act": "silu", "attention_bias": False, "mlp_bias": False, "rope_scaling": None}


class UnsupportedError(Exception):
    """The folder holds something that this script would convert wrongly."""


def read_json(path: Path) -> Json:
    document: Json = json.loads(path.read_text(encoding="utf-8"))
    return document


def read_tensors(folder: Path) -> Iterator[tuple[str, BFloat16]]:
    paths = sorted(folder.glob("*.safetensors"))
    if not paths:
        raise UnsupportedError("no .safetensors file")
    for path in paths:
        with path.open("rb") as file:
            (header_size,) = struct.unpack("<Q", file.read(8))
            if header_size > path.stat().st_size:
                raise UnsupportedError(f"{path.name}: the header is longer than the file")
            header: Json = json.loads(file.read(header_size))
        header.pop("__metadata__", None)
        for name, entry in header.items():
            if entry["dtype"] != "BF16":
                raise UnsupportedError(f"tensor {name!r} is {entry['dtype']!r}, not BF16")
            offset = 8 + header_size + entry["data_offsets"][0]
            yield name, np.memmap(path, dtype=np.uint16, mode="r", offset=offset, shape=tuple(entry["shape"]))


def interleave_rotary_rows(weight: BFloat16, heads: int) -> BFloat16:
    """Hugging Face rotates row i of a head with row i + half; GGUF's Llama rotates neighbours."""
    rows, columns = weight.shape
    return weight.reshape(heads, 2, rows // heads // 2, columns).swapaxes(1, 2).reshape(rows, columns)


def add_architecture(writer: gguf.GGUFWriter, config: Json) -> None:
    for key, plain in PLAIN_LLAMA.items():
        if config.get(key, plain) != plain:
            raise UnsupportedError(f"{key} is {config[key]!r}, not {plain!r}")
    head_size = config.get("head_dim") or config["hidden_size"] // config["num_attention_heads"]
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_BF16)
    writer.add_vocab_size(config["vocab_size"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config.get("shared_intermediate_size") or config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_key_length(head_size)
    writer.add_value_length(head_size)
    writer.add_rope_dimension_count(head_size)
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    if writer.arch == "granite":
        add_granite(writer, config)
    else:
        writer.add_head_count_kv(config["num_key_value_heads"])


def add_granite(writer: gguf.GGUFWriter, config: Json) -> None:
    if set(config["layer_types"]) != {"attention"} or config["num_local_experts"]:
        raise UnsupportedError("this Granite has Mamba layers or experts")
    writer.add_head_count_kv([config["num_key_value_heads"]] * config["num_hidden_layers"])
    writer.add_attention_scale(config["attention_multiplier"])
    writer.add_embedding_scale(config["embedding_multiplier"])
    writer.add_residual_scale(config["residual_multiplier"])
    writer.add_logit_scale(config["logits_scaling"])
    writer.add_rope_scaling_finetuned(config["position_embedding_type"] == "rope")


def add_tokenizer(writer: gguf.GGUFWriter, folder: Path, vocab_size: int) -> None:
    tokenizer = read_json(folder / "tokenizer.json")
    # GGUF names the pre-tokenizer instead of describing it, and a wrong name loads without complaint.
    steps = (tokenizer["pre_tokenizer"] or {}).get("pretokenizers")
    pre_tokenizer = next((name for name, known in PRE_TOKENIZERS.items() if known == steps), None)
    if tokenizer["normalizer"] or not pre_tokenizer:
        raise UnsupportedError("tokenizer.json: the normalizer and pre-tokenizer are neither SmolLM's nor Granite's")

    tokens = [f"[PAD{token_id}]" for token_id in range(vocab_size)]
    types = [gguf.TokenType.UNUSED] * vocab_size
    for text, token_id in tokenizer["model"]["vocab"].items():
        tokens[token_id], types[token_id] = text, gguf.TokenType.NORMAL
    for added in tokenizer["added_tokens"]:
        tokens[added["id"]] = added["content"]
        types[added["id"]] = gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED

    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(pre_tokenizer)
    writer.add_token_list(tokens)
    writer.add_token_types(types)
    writer.add_add_space_prefix(False)
    # This adds the merges, the ids of BOS, EOS and the like, and the chat template.
    special = gguf.SpecialVocab(folder, load_merges=True, n_vocab=vocab_size)
    special.add_special_token.setdefault("bos", False)
    special.add_to_gguf(writer, quiet=True)


def with_llama_names(tensors: Iterator[tuple[str, BFloat16]]) -> Iterator[tuple[str, BFloat16]]:
    """Granite 4 keeps the gate's rows, and then up's, in one tensor."""
    for name, weight in tensors:
        if "shared_mlp.input_linear" in name:
            for part, half in zip(("mlp.gate_proj", "mlp.up_proj"), np.split(weight, 2), strict=True):
                yield name.replace("shared_mlp.input_linear", part), half
        else:
            yield name.replace("shared_mlp.output_linear", "mlp.down_proj"), weight


def add_tensors(writer: gguf.GGUFWriter, folder: Path, config: Json) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for source_name, weight in with_llama_names(read_tensors(folder)):
        name = names.get_name(source_name, try_suffixes=(".weight",))
        if name is None:
            raise UnsupportedError(f"unknown tensor {source_name!r}")
        if name.endswith(".attn_q.weight"):
            weight = interleave_rotary_rows(weight, config["num_attention_heads"])
        elif name.endswith(".attn_k.weight"):
            weight = interleave_rotary_rows(weight, config["num_key_value_heads"])

        if weight.ndim == 1:
            # llama.cpp wants norms in F32. BF16 is its upper half, so nothing is lost.
            writer.add_tensor(name, (weight.astype(np.uint32) << 16).view(np.float32))
        else:
            writer.add_tensor(name, weight.view(np.uint8), raw_dtype=gguf.GGMLQuantizationType.BF16)


def convert(folder: Path, output: Path) -> None:
    config = read_json(folder / "config.json")
    if config["model_type"] not in ARCHITECTURES:
        raise UnsupportedError(f"model_type is {config['model_type']!r}, not one of {list(ARCHITECTURES)}")
    # An interrupted run must not leave something that looks like a finished file.
    partial = output.with_name(output.name + ".partial")
    writer = gguf.GGUFWriter(partial, ARCHITECTURES[config["model_type"]])
    writer.add_name(re.sub(r"-BF16$", "", output.stem))
    add_architecture(writer, config)
    add_tokenizer(writer, folder, config["vocab_size"])
    add_tensors(writer, folder, config)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    partial.replace(output)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the Hugging Face model folder")
    parser.add_argument("output", type=Path, help="the GGUF file to write")
    arguments = parser.parse_args()
    try:
        convert(arguments.folder, arguments.output)
    except KeyError as error:
        sys.exit(f"cannot convert {arguments.folder}: a JSON file lacks the key {error}")
    except (OSError, ValueError, struct.error, UnsupportedError) as error:
        sys.exit(f"cannot convert {arguments.folder}: {error}")


if __name__ == "__main__":
    main()
