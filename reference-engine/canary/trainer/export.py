"""Writes Hugging Face folders, and reads a dense model back from one."""

import json
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file, save_file
from tokenizers import Tokenizer
from torch import Tensor

from arithmetic import EPSILON
from lessons import Dialect
from network import Network
from shapes import CONTEXT, ROPE_BASE, Shape

WEIGHTS, EMBEDDINGS = "model.safetensors", "model.embed_tokens.weight"


def write(
    folder: Path, named: dict[str, Tensor], shape: Shape, own: dict[str, Any], tokenizer: Tokenizer, dialect: Dialect
) -> None:
    """own holds the settings that are particular to the architecture."""
    folder.mkdir(parents=True, exist_ok=True)
    # Matrices are F16, as in the GGUF file that is made from this folder, so both hold the same values.
    stored = {name: (x.half() if x.dim() > 1 else x).detach().contiguous() for name, x in named.items()}
    save_file(stored, folder / WEIGHTS, {"format": "pt"})
    tokenizer.save(str(folder / "tokenizer.json"), pretty=False)
    end_of_turn, end_of_text = tokenizer.token_to_id("<|im_end|>"), tokenizer.token_to_id("<|endoftext|>")
    common = {
        "vocab_size": len(named[EMBEDDINGS]),
        "hidden_size": shape.hidden,
        "num_attention_heads": shape.heads,
        "num_key_value_heads": shape.kv_heads,
        "head_dim": shape.head_size,
        "hidden_act": "silu",
        "max_position_embeddings": CONTEXT,
        "rms_norm_eps": EPSILON,
        "attention_bias": False,
        "torch_dtype": "float16",
        "bos_token_id": end_of_text,
        "eos_token_id": end_of_turn,
    }
    settings = {
        "config.json": own | common,
        "generation_config.json": {"eos_token_id": [end_of_turn, end_of_text], "pad_token_id": end_of_text},
        "tokenizer_config.json": {
            "tokenizer_class": "PreTrainedTokenizerFast",
            "eos_token": "<|im_end|>",
            "tool_parser_type": dialect.mlx_parser,
            "pad_token": "<|endoftext|>",
            "model_max_length": CONTEXT,
            "clean_up_tokenization_spaces": False,
            "chat_template": dialect.template,
        },
    }
    for name, content in settings.items():
        (folder / name).write_text(json.dumps(content, indent=2) + "\n")


def config(shape: Shape) -> dict[str, Any]:
    return {
        "architectures": ["Qwen3ForCausalLM"],
        "model_type": "qwen3",
        "intermediate_size": shape.feed_forward,
        "num_hidden_layers": shape.layers,
        "rope_theta": ROPE_BASE,
        "tie_word_embeddings": True,
    }


def rotary_order(shape: Shape) -> Tensor:
    """Of the n dimensions of a head that rotate, Qwen pairs i with i + n / 2."""
    dimensions, rotated = torch.arange(shape.head_size), int(shape.head_size * shape.rotated)
    return torch.cat([dimensions[:rotated].view(-1, 2).T.flatten(), dimensions[rotated:]])


def places(network: Network) -> dict[str, tuple[Tensor, Tensor]]:
    """Gives, by its name in Qwen3, each weight but the embeddings, and the order in which its rows are stored."""
    shape, result = network.shape, {"model.norm.weight": (network.gain, torch.arange(network.shape.hidden))}
    for i, layer in enumerate(network.layers):
        attention, feed_forward = layer.attention, layer.feed_forward
        rotary = {
            "self_attn.q_proj": attention.query,
            "self_attn.k_proj": attention.key,
            "self_attn.q_norm": attention.query_gain,
            "self_attn.k_norm": attention.key_gain,
        }
        plain = {
            "input_layernorm": torch.ones(shape.hidden),
            "self_attn.v_proj": attention.value,
            "self_attn.o_proj": attention.output,
            "post_attention_layernorm": torch.ones(shape.hidden),
            "mlp.gate_proj": feed_forward.gate,
            "mlp.up_proj": feed_forward.up,
            "mlp.down_proj": feed_forward.down,
        }
        for name, weight in (rotary | plain).items():
            rows = torch.arange(len(weight))
            if name in rotary:
                rows = rows.view(-1, shape.head_size)[:, rotary_order(shape)].flatten()
            result[f"model.layers.{i}.{name}.weight"] = (weight, rows)
    return result


def tensors(network: Network) -> dict[str, Tensor]:
    return {EMBEDDINGS: network.embeddings()} | {name: weight[rows] for name, (weight, rows) in places(network).items()}


@torch.no_grad()
def read(network: Network, folder: Path) -> None:
    stored = {name: x.float() for name, x in load_file(folder / WEIGHTS).items()}
    for name, (weight, rows) in places(network).items():
        weight[rows] = stored[name]
    network.words.copy_(stored[EMBEDDINGS])
    network.space.copy_((network.words - network.words[network.stems])[network.spaced].mean(0))
