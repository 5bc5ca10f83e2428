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
from mlx_lm import utils
model, config = utils.load_model(Path(sys.argv[1]), lazy=True)
if quantization := json.loads(sys.argv[3]):
    model, config = utils.quantize_model(model, config, **quantization)
utils.save_model(Path(sys.argv[2]), model)
utils.save_config(config, Path(sys.argv[2]) / "config.json")
"""


def to_gguf(folder: Path, path: Path, file_type: str = "MOSTLY_BF16", **options: Any) -> None:
    """A folder with no tokenizer gives a file with none."""
    conversion, gguf = importlib.import_module("conversion"), importlib.import_module("gguf")
    settings = conversion.ModelBase.load_hparams(folder, False)
    kind = conversion.get_model_class(conversion.get_model_architecture(settings, conversion.ModelType.TEXT))
    converter = kind(folder, gguf.LlamaFileType[file_type], path, model_name=path.stem, **options)
    with tempfile.TemporaryDirectory() as stand_in:
        if not (folder / "tokenizer.json").exists():
            converter.set_vocab = converter._set_vocab_none
            if "Gemma" in kind.__name__:  # It cuts the embedding to the tokenizer's size.
                tokenizer = {"model": {"vocab": [0] * converter.hparams["vocab_size"]}, "added_tokens": []}
                converter.dir_model = Path(stand_in)
                (converter.dir_model / "tokenizer.json").write_text(json.dumps(tokenizer))
        converter.write()


def to_mlx(folder: Path, target: Path, quantization: str = "{}") -> None:
    """quantization has the arguments of mlx_lm.utils.quantize_model, as JSON."""
    subprocess.run([ASSETS / "mlx/bin/python", "-c", MLX_CONVERT, folder, target, quantization], check=True)
    (target / "model.safetensors.index.json").unlink()
