"""Quantizes a matrix, and decodes it again in float32, with the code of each format's makers."""

import importlib
import importlib.util
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import Any

import torch
from compressed_tensors.compressors import BaseCompressor
from compressed_tensors.compressors.nvfp4.helpers import unpack_fp4_from_uint8
from compressed_tensors.quantization import QuantizationStatus, preset_name_to_scheme
from compressed_tensors.quantization.lifecycle.forward import dequantize, forward_quantize
from compressed_tensors.quantization.utils import calculate_qparams, generate_gparam
from transformers.integrations.finegrained_fp8 import Fp8Dequantize, Fp8Quantize
from transformers.integrations.mxfp4 import convert_moe_packed_tensors


@dataclass
class Packed:
    parts: dict[str, torch.Tensor]  # by the endings of their names
    decoded: torch.Tensor
    # Some inputs, and what they are once quantized.
    inputs: dict[str, torch.Tensor] = field(default_factory=dict)


@dataclass
class Packer:
    config: dict[str, Any]
    pack: Callable[[torch.Tensor], Packed]


def import_alone(name: str) -> Any:
    """Leaves out the __init__ of each package above the module, since those need an older transformers."""
    parts = name.split(".")
    for package in (".".join(parts[:length]) for length in range(1, len(parts))):
        if package not in sys.modules and (spec := importlib.util.find_spec(package)):
            sys.modules[package] = importlib.util.module_from_spec(spec)
    return importlib.import_module(name)


def tiled(weight: torch.Tensor, rows: int, columns: int) -> torch.Tensor:
    """Pads a matrix with zeros to whole tiles."""
    return torch.nn.functional.pad(weight, (0, -weight.shape[-1] % columns, 0, -weight.shape[-2] % rows))


def fp8(block: list[int] | None, scale_format: str = "float") -> Packer:
    settings = {"activation_scheme": "dynamic", "weight_block_size": block, "scale_fmt": scale_format}
    quantizer = SimpleNamespace(quantization_config=SimpleNamespace(**settings))

    def pack(weight: torch.Tensor) -> Packed:
        parts = Fp8Quantize(quantizer)._quantize_one(".weight", tiled(weight, *block) if block else weight)
        decoded = Fp8Dequantize(quantizer)._dequantize_one(*parts.values(), torch.float32)
        inside = (..., slice(weight.shape[-2]), slice(weight.shape[-1]))
        return Packed(parts | {".weight": parts[".weight"][inside]}, decoded[inside])

    return Packer({"quant_method": "fp8", "fmt": "e4m3"} | settings, pack)


def mxfp4(weight: torch.Tensor) -> Packed:
    """transformers quantizes only on a GPU, and any codes will do."""
    shape = (*weight.shape[:-1], weight.shape[-1] // 32)
    blocks = torch.randint(0, 256, (*shape, 16), dtype=torch.uint8)
    scales = torch.randint(121, 125, shape, dtype=torch.uint8)
    decoded = convert_moe_packed_tensors(blocks, scales, dtype=torch.float32).transpose(1, 2)
    return Packed({"_blocks": blocks, "_scales": scales}, decoded)


MXFP4 = Packer({"quant_method": "mxfp4"}, mxfp4)


def some_inputs(columns: int) -> torch.Tensor:
    return torch.randn(1, 3, columns) * torch.randn(1, 3, columns).exp()


def compressed(preset: str, form: str, **changes: Any) -> Packer:
    scheme = preset_name_to_scheme(preset, ["Linear"])
    scheme.weights = args = scheme.weights.model_copy(update=changes)
    compressor = BaseCompressor.get_value_from_registry(form)

    def pack(weight: torch.Tensor) -> Packed:
        rows, columns = args.block_structure or (1, args.group_size or weight.shape[1])
        rows = len(weight) if args.strategy == "tensor" else rows
        tiles = tiled(weight.bfloat16(), rows, columns).unflatten(1, (-1, columns)).unflatten(0, (-1, rows))
        nested = args.strategy == "tensor_group"
        outer = generate_gparam(weight.min(), weight.max()) if nested else None
        scale, zero = calculate_qparams(tiles.amin((1, 3)), tiles.amax((1, 3)), args, outer)
        if args.strategy == "tensor":
            scale, zero = scale.flatten(), zero.flatten()
        state = {"weight": weight, "weight_scale": scale, "weight_zero_point": zero}
        parts = compressor.compress(state | ({"weight_global_scale": outer} if nested else {}), scheme)

        stored = parts["weight_scale"]
        if args.type == "float" and args.num_bits == 4:  # decompress would round these to bfloat16.
            codes = unpack_fp4_from_uint8(parts["weight_packed"], *weight.shape, dtype=torch.float32)
            scale = compressor._decompress_scale(stored, torch.float32)
            decoded = dequantize(codes, scale, args=args, global_scale=outer)
        else:
            scale = stored.float() if stored.is_floating_point() else stored
            decoded = compressor.decompress(parts | {"weight_scale": scale}, scheme)["weight"].float()

        inputs = {}
        if (given := scheme.input_activations) is not None:
            values = some_inputs(weight.shape[1])
            calibration = values.min() / 2, values.max() / 2  # so that some values are clipped
            if nested:
                parts["input_global_scale"] = generate_gparam(*calibration)
            elif not given.dynamic:
                parts["input_scale"] = calculate_qparams(*calibration, given)[0]
            module = SimpleNamespace(quantization_status=QuantizationStatus.COMPRESSED, **parts)
            inputs = {".inputs": values[0], ".quantized_inputs": forward_quantize(module, values, "input", given)[0]}
        return Packed({f".{name}": values for name, values in parts.items()}, decoded, inputs)

    groups = {"group_0": scheme.model_dump(mode="json")}
    return Packer({"quant_method": "compressed-tensors", "format": form, "config_groups": groups}, pack)


def zero_pointed(weight: torch.Tensor, bits: int, groups: torch.Tensor) -> tuple[Any, torch.Tensor, torch.Tensor]:
    """Returns a layer of the weights, and scales and zero points that leave a code to spare at both ends."""
    layer = torch.nn.Linear(weight.shape[1], len(weight), bias=False)
    layer.weight.data = weight
    largest = torch.stack([weight[:, groups == group].abs().amax(1) for group in groups.unique()], 1)
    zeros = torch.randint(2 ** (bits - 1) - 1, 2 ** (bits - 1) + 1, largest.shape)
    return layer, (largest / (2 ** (bits - 1) - 1)).half().float(), zeros.float()


def gptq(bits: int, group_size: int, reordered: bool = False, version: str = "gptq") -> Packer:
    def pack(weight: torch.Tensor) -> Packed:
        rows, columns = weight.shape
        groups = (torch.randperm(columns) if reordered else torch.arange(columns)).int()
        groups //= columns if group_size < 0 else group_size
        maker = import_alone("auto_gptq.nn_modules.qlinear.qlinear_cuda")
        layer = maker.QuantLinear(bits, group_size, columns, rows, False)
        layer.pack(*zero_pointed(weight, bits, groups), groups)
        parts = {f".{name}": values for name, values in layer.state_dict().items()}
        parts |= {".scales": layer.scales.half(), ".bias": torch.zeros(rows).half()}
        if version == "gptq_v2":
            parts[".qzeros"] = layer.qzeros + {4: 0x11111111, 8: 0x01010101}[bits]
        return Packed(parts, layer(torch.eye(columns)).T)

    settings = {"bits": bits, "group_size": group_size, "desc_act": reordered, "checkpoint_format": version}
    return Packer({"quant_method": "gptq", "sym": False} | settings, pack)


def awq(group_size: int) -> Packer:
    def pack(weight: torch.Tensor) -> Packed:
        maker = import_alone("awq.modules.linear.gemm")
        linear, scales, zeros = zero_pointed(weight, 4, torch.arange(weight.shape[1]) // group_size)
        layer = maker.WQLinear_GEMM.from_linear(linear, 4, group_size, scales=scales.T, zeros=zeros.T)
        decoded = maker.dequantize_gemm(layer.qweight, layer.qzeros, layer.scales.float(), 4, group_size).T
        return Packed({f".{name}": values for name, values in layer.state_dict().items()}, decoded)

    settings = {"bits": 4, "group_size": group_size, "version": "gemm", "zero_point": True}
    return Packer({"quant_method": "awq"} | settings, pack)


def modelopt(algorithm: str) -> Packer:
    def pack(weight: torch.Tensor) -> Packed:
        maker = importlib.import_module("modelopt.torch.quantization.qtensor")
        if algorithm == "NVFP4":
            tensor, scale, outer = maker.NVFP4QTensor.quantize(weight, 16)
            decoded = tensor.dequantize(scale=scale, double_scale=outer, block_sizes={-1: 16})
            parts = {".weight_scale_2": outer, ".input_scale": torch.tensor(8 / 6 / 448)}
        else:
            tensor, scale = maker.FP8QTensor.quantize(weight)
            decoded, parts = tensor.dequantize(scale=scale), {".input_scale": torch.tensor(8 / 448)}
        return Packed(parts | {".weight": tensor._quantized_data, ".weight_scale": scale}, decoded)

    return Packer({"quant_method": "modelopt", "quant_algo": algorithm}, pack)
