"""Makes the fixtures of quantized folders: a matrix in each format, and a tiny model in each kind of layout.

`just expected-packed` runs it.
"""

import json
import re
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import converters
import torch
from models_common import TESTDATA, load
from models_tiny import save_expected, save_random_checkpoint
from packers import MXFP4, Packer, awq, compressed, fp8, gptq, modelopt
from safetensors.torch import load_file, save_file
from tiny import Converted, deltanet, experts, gpt_oss, latent, shape

MATRICES = TESTDATA.parents[2] / "checkpoint/testdata/packed"

type Tensors = dict[str, torch.Tensor]

# Each format's packer, and a shape that has partial tiles or several groups.
FORMATS: dict[str, tuple[Packer, tuple[int, ...]]] = {
    "fp8-block": (fp8([4, 128]), (6, 160)),
    "fp8-stacked": (fp8([4, 32], "ue8m0"), (2, 6, 64)),
    "fp8-tensor": (fp8(None), (4, 48)),
    "mxfp4": (MXFP4, (2, 4, 96)),
    "compressed-fp8-static": (compressed("FP8", "float-quantized"), (4, 96)),
    "compressed-fp8-dynamic": (compressed("FP8_DYNAMIC", "float-quantized"), (4, 96)),
    "compressed-fp8-block": (compressed("FP8_BLOCK", "float-quantized", block_structure=[2, 128]), (4, 256)),
    "compressed-int8": (compressed("W8A8", "int-quantized"), (4, 96)),
    "compressed-int4": (compressed("W4A16", "pack-quantized"), (4, 256)),
    "compressed-int4-zeros": (compressed("W4A16_ASYM", "pack-quantized", group_size=32), (10, 96)),
    "compressed-int6": (compressed("W6A16", "pack-quantized", group_size=32), (4, 96)),
    "compressed-int8-packed": (compressed("W8A16", "pack-quantized", group_size=32), (4, 96)),
    "compressed-nvfp4": (compressed("NVFP4", "nvfp4-pack-quantized"), (4, 96)),
    "compressed-mxfp4": (compressed("MXFP4A16", "mxfp4-pack-quantized"), (4, 96)),
    "compressed-mxfp8": (compressed("MXFP8", "mxfp8-quantized"), (4, 96)),
    "awq": (awq(32), (32, 64)),
    "gptq-2": (gptq(2, -1), (32, 32)),
    "gptq-3": (gptq(3, 32), (32, 64)),
    "gptq-4-reordered": (gptq(4, 32, reordered=True), (32, 64)),
    "gptq-8-v2": (gptq(8, 64, version="gptq_v2"), (32, 96)),
    "modelopt-nvfp4": (modelopt("NVFP4"), (4, 96)),
    "modelopt-fp8": (modelopt("FP8"), (4, 96)),
}

DENSE = shape("llama", 64, 64, 2, 1) | {"tie_word_embeddings": True, "num_hidden_layers": 1}
EXPERTS = experts.QWEN | {"moe_intermediate_size": 32, "num_experts": 4, "num_experts_per_tok": 2}
LATENT = latent.RECIPES["deepseek32"].config | {
    "intermediate_size": 32,
    "moe_intermediate_size": 16,
    "q_lora_rank": 32,
    "qk_nope_head_dim": 32,
    "index_topk": 40,
}


def save(folder: Path, tensors: Tensors, config: dict[str, Any], indent: int | None = None) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    save_tensors(tensors, folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps(config, indent=indent) + "\n")


def save_tensors(tensors: Tensors, path: Path) -> None:
    save_file({name: values.detach().contiguous().clone() for name, values in tensors.items()}, path, {"format": "pt"})


def run_mlx(*arguments: str | Path) -> None:
    script = Path(__file__).with_name("mlx_fixtures.py")
    subprocess.run([converters.ASSETS / "mlx/bin/python", "-E", script, *arguments], check=True)


def make_matrices() -> None:
    shutil.rmtree(MATRICES, ignore_errors=True)
    for name, (packer, size) in FORMATS.items():
        packed = packer.pack(torch.randn(size) * torch.randn(*size[:-1], 1).exp())
        parts = {f"proj{ending}": values for ending, values in packed.parts.items()}
        save(MATRICES / name, parts, {"quantization_config": packer.config})
        expected = {f"proj{ending}": values for ending, values in packed.inputs.items()}
        save_tensors(expected | {"proj.weight": packed.decoded}, MATRICES / name / "expected.safetensors")
    (MATRICES / "mlx").mkdir()
    run_mlx("matrices", MATRICES / "mlx")


def pack_layers(tensors: Tensors, packer: Packer) -> tuple[Tensors, Tensors]:
    """Returns the stored tensors, and the decoded matrices."""
    stored, decoded = dict(tensors), {}
    for name, values in tensors.items():
        if packer is MXFP4 and name.endswith("_proj"):  # gpt-oss's experts, which are otherwise transposed
            packed = packer.pack(stored.pop(name).mT)
            decoded[name] = packed.decoded.mT
        elif packer is not MXFP4 and re.search(r"(_proj|_mqa|wq_b)\.weight$", name) and values.shape[-1] % 16 == 0:
            packed = packer.pack(stored.pop(name).float())
            decoded[name] = packed.decoded
        else:
            continue
        stored |= {name.removesuffix(".weight") + ending: part for ending, part in packed.parts.items()}
    return stored, decoded


def rename(decoded: Tensors) -> Tensors:
    """Gives MLX's matrices the names that transformers reads."""
    renamed: Tensors = {}
    for name, values in decoded.items():
        name = name.replace("language_model.model", "model.language_model").removeprefix("language_model.")
        if "switch_mlp" in name:
            renamed |= {name.replace("switch_mlp", f"experts.{index}"): matrix for index, matrix in enumerate(values)}
        else:
            renamed[name] = values
    for name in [name for name in renamed if "embed_q" in name]:
        keys, values = renamed.pop(name).mT, renamed.pop(name.replace("embed_q", "unembed_out"))
        renamed[name.replace("embed_q", "kv_b_proj")] = torch.cat([keys, values], 1).flatten(0, 1)
    return renamed


def make_model(name: str, recipe: Converted, copies: dict[str, Packer | str]) -> Path:
    """A copy is made by a packer, or else by MLX in the mode that is named."""
    folder, config = TESTDATA / "tiny" / name, recipe.config
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    with tempfile.TemporaryDirectory() as temporary:
        scratch = Path(temporary)
        save_random_checkpoint(recipe, scratch / "original")
        tensors = load_file(scratch / "original/model.safetensors")
        for copy, packer in copies.items():
            if isinstance(packer, str):
                run_mlx("model", scratch / "original", folder / copy, scratch / "mlx.safetensors", packer)
                decoded = rename(load_file(scratch / "mlx.safetensors"))
            else:
                stored, decoded = pack_layers(tensors, packer)
                save(folder / copy, stored, config | {"quantization_config": packer.config}, indent=1)
            assert decoded.keys() <= tensors.keys()
            save(scratch / copy, tensors | decoded, config)
            save_expected(load(scratch / copy), scratch, (), {})
            shutil.move(scratch / "expected.safetensors", folder / f"expected-{copy}.safetensors")
    return folder


def main() -> None:
    torch.manual_seed(1)
    torch.set_grad_enabled(False)
    make_matrices()
    make_model(
        "packed-experts", Converted(EXPERTS), {"fp8": fp8([16, 16]), "mlx-affine": "affine", "mlx-mxfp4": "mxfp4"}
    )
    copies: dict[str, Packer | str] = {"gptq": gptq(4, 32), "nvfp4": modelopt("NVFP4"), "fp8": modelopt("FP8")}
    folder = make_model("packed-dense", Converted(DENSE), copies)
    # llama.cpp's converter keeps the codes, and writes each matrix's scale as a tensor.
    for copy in ("nvfp4", "fp8"):
        converters.to_gguf(folder / copy, folder / f"{copy}.gguf", "GUESSED")
        shutil.move(folder / f"expected-{copy}.safetensors", folder / f"expected-{copy}.gguf.safetensors")
        shutil.rmtree(folder / copy)

    make_model("packed-qwen3_5", deltanet.RECIPES["qwen3_5"], {"mlx-mxfp4": "mxfp4"})
    make_model("packed-glm5_next", deltanet.RECIPES["glm5_next"], {"fp8": fp8([16, 16])})
    folder = make_model("packed-gpt-oss", gpt_oss.RECIPES["gpt-oss"], {"mxfp4": MXFP4})
    shutil.move(folder / "expected-mxfp4.safetensors", folder / "expected.safetensors")
    converters.to_gguf(folder / "mxfp4", folder / "model.gguf")
    converters.to_mlx(folder / "mxfp4", folder / "mlx")
    torch.manual_seed(2)
    # Tiles of 32 rows straddle the heads, and their keys and values.
    make_model("packed-latent", Converted(LATENT), {"fp8": fp8([32, 16]), "mlx-affine": "affine"})


if __name__ == "__main__":
    main()
