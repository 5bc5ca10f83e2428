"""Copies a Hugging Face folder with llama.cpp's and mlx-lm's own converters, from ci/setup's assets."""

import importlib
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

ASSETS = Path(os.environ["INFERDIFF_ASSETS"])

# The converter needs the gguf package that comes with it, so import this module before that one.
sys.path[:0] = [str(ASSETS / "llama-converter"), str(ASSETS / "llama-converter/gguf-py")]

# mlx_lm.convert less the tokenizer, which a tiny model lacks.
MLX_CONVERT = """
import json, sys
from pathlib import Path
import mlx.core as mx
from mlx_lm import utils
for folder, target, options in json.loads(sys.argv[1]):
    model, config = utils.load_model(Path(folder), lazy=True)
    quantization = json.loads(options)
    if quantization.pop("float32", False):
        model.set_dtype(mx.float32)
    if quantization:
        model, config = utils.quantize_model(model, config, **quantization)
    utils.save_model(Path(target), model)
    utils.save_config(config, Path(target) / "config.json")
    (Path(target) / "model.safetensors.index.json").unlink()
"""


def gguf_converter(folder: Path, path: Path, file_type: str = "MOSTLY_BF16", mtp: bool = True, **options: Any) -> Any:
    conversion, gguf = importlib.import_module("conversion"), importlib.import_module("gguf")
    settings = conversion.ModelBase.load_hparams(folder, False)
    kind = conversion.get_model_class(conversion.get_model_architecture(settings, conversion.ModelType.TEXT))
    kind.no_mtp = not mtp
    return kind(folder, gguf.LlamaFileType[file_type], path, model_name=path.stem, **options)


def to_gguf(folder: Path, path: Path, file_type: str = "MOSTLY_BF16", **options: Any) -> None:
    """A folder with no tokenizer gives a file with none."""
    converter = gguf_converter(folder, path, file_type, **options)
    with tempfile.TemporaryDirectory() as stand_in:
        if not (folder / "tokenizer.json").exists():
            converter.set_vocab = converter._set_vocab_none
            if "Gemma" in type(converter).__name__:  # It cuts the embedding to the tokenizer's size.
                tokenizer = {"model": {"vocab": [0] * converter.hparams["vocab_size"]}, "added_tokens": []}
                converter.dir_model = Path(stand_in)
                (converter.dir_model / "tokenizer.json").write_text(json.dumps(tokenizer))
        converter.write()


def to_mlx(folder: Path, target: Path, quantization: str = "{}") -> None:
    """quantization has the arguments of mlx_lm.utils.quantize_model, or "float32": true, as JSON."""
    each_to_mlx([(folder, target, quantization)])


def each_to_mlx(copies: list[tuple[Path, Path, str]]) -> None:
    """Takes to_mlx's arguments for each copy. Importing mlx-lm takes longer than making one."""
    subprocess.run([ASSETS / "mlx/bin/python", "-c", MLX_CONVERT, json.dumps(copies, default=str)], check=True)
