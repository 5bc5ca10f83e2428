"""Write a model with the shape of Qwen3.5-0.8B's text model and random weights, for ci/bench."""

import argparse
from pathlib import Path

import torch
import transformers

SHAPE = {
    "vocab_size": 248320,
    "max_position_embeddings": 262144,
    "num_hidden_layers": 24,
    "hidden_size": 1024,
    "intermediate_size": 3584,
    "num_attention_heads": 8,
    "num_key_value_heads": 2,
    "head_dim": 256,
    "linear_num_key_heads": 16,
    "linear_num_value_heads": 16,
    "linear_key_head_dim": 128,
    "linear_value_head_dim": 128,
    "tie_word_embeddings": True,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tokenizer", type=Path, help="the folder of a model whose tokenizer to copy")
    parser.add_argument("folder", type=Path)
    arguments = parser.parse_args()
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model("qwen3_5_text", **SHAPE)
    transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).save_pretrained(arguments.folder)
    transformers.AutoTokenizer.from_pretrained(arguments.tokenizer).save_pretrained(arguments.folder)


if __name__ == "__main__":
    main()
