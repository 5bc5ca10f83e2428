"""MLX's part of fixtures.py, which runs it with the Python of the MLX asset.

`matrices FOLDER` writes a matrix of each type. `model SOURCE TARGET DECODED MODE` quantizes a model, and also saves it
decoded.
"""

import json
import sys
from pathlib import Path
from typing import Any

import mlx.core as mx
from mlx_lm import utils


def decode(parts: dict[str, Any], stem: str, settings: dict[str, Any]) -> Any:
    floats = [parts[name] for name in (f"{stem}.scales", f"{stem}.biases") if name in parts]
    floats = [values if values.dtype == mx.uint8 else values.astype(mx.float32) for values in floats]
    return mx.dequantize(parts[f"{stem}.weight"], *floats, dtype=mx.float32, **settings)


def matrices(folder: Path) -> None:
    affine = [
        (2, 32, mx.float16),
        (3, 64, mx.bfloat16),
        (5, 128, mx.float16),
        (6, 32, mx.float32),
        (8, 64, mx.bfloat16),
    ]
    modules: dict[str, tuple[dict[str, Any], Any]] = {"common": ({"bits": 4, "group_size": 64}, mx.bfloat16)}
    modules |= {f"affine{bits}": ({"bits": bits, "group_size": group}, dtype) for bits, group, dtype in affine}
    for mode, bits, group in (("mxfp4", 4, 32), ("mxfp8", 8, 32), ("nvfp4", 4, 16)):
        modules[mode] = {"bits": bits, "group_size": group, "mode": mode}, mx.bfloat16
    parts: dict[str, Any] = {}
    expected = {}
    for stem, (settings, dtype) in modules.items():
        packed = mx.quantize(mx.random.normal((2, 2, 128)).astype(dtype), **settings)
        parts |= dict(zip((f"{stem}.weight", f"{stem}.scales", f"{stem}.biases"), packed, strict=False))
        expected[f"{stem}.weight"] = decode(parts, stem, settings)

    weights = mx.random.normal((4, 64))
    outer = {"mode": "nvfp4", "global_scale": mx.abs(weights).max()}
    parts["nested.weight"], parts["nested.scales"] = mx.quantize(weights, **outer)
    parts["nested.global_scale"], expected["nested.weight"] = outer["global_scale"], decode(parts, "nested", outer)

    overrides = {stem: settings for stem, (settings, _) in modules.items()}
    quantization = overrides.pop("common") | overrides
    (folder / "config.json").write_text(json.dumps({"quantization": quantization}) + "\n")
    mx.save_safetensors(str(folder / "model.safetensors"), parts)
    mx.save_safetensors(str(folder / "expected.safetensors"), expected)


def model(source: Path, target: Path, decoded: Path, mode: str) -> None:
    network, config = utils.load_model(source)

    def choose(path: str, _: Any) -> Any:
        return {"bits": 8, "group_size": 32} if path.endswith("mlp.gate") else True

    network, config = utils.quantize_model(network, config, 32, 4, mode, quant_predicate=choose)
    utils.save_model(target, network)
    utils.save_config(config, target / "config.json")
    (target / "model.safetensors.index.json").unlink()

    parts, quantization = mx.load(str(target / "model.safetensors")), config["quantization"]
    common = {key: quantization[key] for key in ("bits", "group_size", "mode")}
    stems = [name.removesuffix(".scales") for name in parts if name.endswith(".scales")]
    weights = {f"{stem}.weight": decode(parts, stem, quantization.get(stem, common)) for stem in stems}
    mx.save_safetensors(str(decoded), weights)


if __name__ == "__main__":
    mx.random.seed(1)
    if sys.argv[1] == "matrices":
        matrices(Path(sys.argv[2]))
    else:
        model(Path(sys.argv[2]), Path(sys.argv[3]), Path(sys.argv[4]), sys.argv[5])
