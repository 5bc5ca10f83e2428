"""Write the fixtures of the packages quant and checkpoint with the gguf and safetensors packages.

dequantize.gguf   random blocks of each type that the gguf package decodes, and a hash of its decoding
scales.gguf       blocks of each quantized type, and which of them the gguf package decodes to NaN or infinity
formats.gguf      one tensor of every type, one key of every value type, and an unusual alignment
formats.safetensors   a few tensors, among them a scalar and an empty one
"""

import hashlib
from pathlib import Path

import converters  # noqa: F401 (It brings a gguf package that knows the newest types.)
import gguf
import numpy as np
from gguf import GGMLQuantizationType as Type
from numpy.typing import NDArray
from safetensors.numpy import save_file

ENGINE = Path(__file__).resolve().parents[2] / "reference-engine"
TESTDATA = ENGINE / "checkpoint" / "testdata"

# These are for activations.
UNDECODED = (Type.Q8_1, Type.Q8_K)
QUANTIZED = [kind for kind, (length, _) in gguf.GGML_QUANT_SIZES.items() if length > 1 and kind not in UNDECODED]

# Both signs of zero, the least and greatest subnormal, the greatest finite value; infinity; NaN.
EDGE_HALVES = [0x0000, 0x8000, 0x0001, 0x8001, 0x03FF, 0x83FF, 0x7BFF, 0xFBFF, 0x7C00, 0x7E00]
RANDOM_BLOCKS = 6
# The offsets of the scales that are one byte, whose NaN the gguf package decodes to numbers.
BYTE_SCALES = {Type.MXFP4: [0], Type.NVFP4: [0, 1, 2, 3]}


def nan_in_each_pair(kind: Type) -> NDArray[np.uint8]:
    """Return blocks of which the nth has NaN in its nth pair of bytes, and one that has none."""
    size = gguf.GGML_QUANT_SIZES[kind][1]
    blocks = np.full((size // 2 + 1, size), 0x31, dtype=np.uint8)
    for pair in range(size // 2):
        blocks[pair, 2 * pair : 2 * pair + 2] = 0xFF
    return blocks


def spoiled(blocks: NDArray[np.uint8], kind: Type) -> list[int]:
    return [int(row) for row in np.flatnonzero(~np.isfinite(decode(blocks, kind)).all(axis=1))]


def random_blocks(kind: Type, rng: np.random.Generator) -> NDArray[np.uint8]:
    """Return random blocks, with each edge value in each half-precision scale beside an ordinary other scale."""
    if kind in BYTE_SCALES:
        return blocks_with_byte_scales(kind, rng)
    scales = spoiled(nan_in_each_pair(kind), kind)
    edges = [(pair, half) for pair in scales for half in EDGE_HALVES]
    blocks = rng.integers(0, 256, (len(edges) + RANDOM_BLOCKS, gguf.GGML_QUANT_SIZES[kind][1]), dtype=np.uint8)
    halves = blocks[:, : blocks.shape[1] // 2 * 2].view("<u2")
    for pair in scales:
        halves[:, pair] = rng.normal(0, 0.02, len(blocks)).astype("<f2").view("<u2")
    for row, (pair, half) in enumerate(edges):
        halves[row, pair] = half
    if kind == Type.IQ1_M:  # Its scale is spread over the top nibbles of four pairs.
        blocks[:2, -4:] = 0xFF
    return blocks


def blocks_with_byte_scales(kind: Type, rng: np.random.Generator) -> NDArray[np.uint8]:
    """Return random blocks that have every scale."""
    scales = BYTE_SCALES[kind]
    blocks = rng.integers(0, 256, (256 // len(scales), gguf.GGML_QUANT_SIZES[kind][1]), dtype=np.uint8)
    blocks[:, scales] = np.arange(256).reshape(len(blocks), -1)
    return blocks


def repeatable_blocks(kind: Type) -> NDArray[np.uint8]:
    """Return blocks that a spec can make for itself, and so enough of them to use every entry of a codebook."""
    size = gguf.GGML_QUANT_SIZES[kind][1]
    stream = hashlib.shake_128(kind.name.encode()).digest(2048 * size)
    return np.frombuffer(stream, dtype=np.uint8).reshape(-1, size)


def digest(values: NDArray[np.float32]) -> str:
    bits = np.where(np.isnan(values), 0x7FC00000, values.view("<u4")).astype("<u4")
    return hashlib.sha256(bits.tobytes()).hexdigest()


def decode(blocks: NDArray[np.uint8], kind: Type) -> NDArray[np.float32]:
    with np.errstate(invalid="ignore", over="ignore"):
        return np.asarray(gguf.dequantize(blocks, kind), dtype=np.float32)


def finish(writer: gguf.GGUFWriter) -> None:
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def write_dequantize(rng: np.random.Generator) -> None:
    writer = gguf.GGUFWriter(ENGINE / "internal" / "quant" / "testdata" / "dequantize.gguf", "fixture")
    samples = {kind: random_blocks(kind, rng) for kind in QUANTIZED}
    for kind in (Type.F32, Type.F16, Type.BF16, Type["F8_E4M3"]):
        samples[kind] = rng.integers(0, 256, (2, 256), dtype=np.uint8)
        samples[kind][:, 100:104] = 0xFF
    for kind, blocks in samples.items():
        writer.add_tensor(kind.name, blocks, raw_dtype=kind)
        writer.add_string(kind.name, digest(decode(blocks, kind)))
        writer.add_string(f"many.{kind.name}", digest(decode(repeatable_blocks(kind), kind)))
    every_value = np.arange(1 << 16, dtype="<u2").view(np.uint8)
    for kind in (Type.F16, Type.BF16):
        writer.add_string(f"every_value.{kind.name}", digest(decode(every_value, kind)))
    finish(writer)


def write_scales() -> None:
    """Try NaN in each pair of bytes, with nothing known here of where a type keeps its scales."""
    writer = gguf.GGUFWriter(TESTDATA / "scales.gguf", "fixture")
    for kind in QUANTIZED:
        if kind in BYTE_SCALES:
            continue
        blocks = nan_in_each_pair(kind)
        # IQ1_M spreads its scale over several pairs.
        if kind == Type.IQ1_M:
            blocks[-1, -4:] = 0xFF
        writer.add_tensor(kind.name, blocks, raw_dtype=kind)
        writer.add_array(kind.name, spoiled(blocks, kind))
    finish(writer)


def write_gguf_formats() -> None:
    writer = gguf.GGUFWriter(TESTDATA / "formats.gguf", "fixture")
    writer.add_custom_alignment(128)
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q4_K_M)
    writer.add_uint8("uint8", 200)
    writer.add_int8("int8", -100)
    writer.add_uint16("uint16", 60_000)
    writer.add_int16("int16", -30_000)
    writer.add_uint32("uint32", 4_000_000_000)
    writer.add_int32("int32", -2_000_000_000)
    writer.add_uint64("uint64", 1 << 63)
    writer.add_int64("int64", -(1 << 62))
    writer.add_float32("float32", 0.5)
    writer.add_float64("float64", 0.1)
    writer.add_bool("bool", True)
    writer.add_string("string", "héllo")
    writer.add_array("strings", ["a", "", "日本"])
    writer.add_array("ints", [1, -2, 3])
    writer.add_array("floats", [0.25, -1.0])
    writer.add_array("bools", [True, False])
    writer.add_array("nested", [[1, 2], [3]])

    # Q8_1 exists only in memory, and this package still gives it the size that it once had in ggml.
    kinds = [kind for kind in Type if kind != Type.Q8_1]
    for kind in kinds:
        block = np.full((2, gguf.GGML_QUANT_SIZES[kind][1]), kind.value, dtype=np.uint8)
        writer.add_tensor(kind.name, block, raw_dtype=kind)
    writer.add_array("block_lengths", [gguf.GGML_QUANT_SIZES[kind][0] for kind in kinds])
    writer.add_array("block_bytes", [gguf.GGML_QUANT_SIZES[kind][1] for kind in kinds])
    finish(writer)


def write_safetensors_formats() -> None:
    tensors = {
        "matrix": np.arange(6, dtype=np.float32).reshape(2, 3),
        "half": np.array([0.5, -2], dtype=np.float16),
        "scalar": np.array(7, dtype=np.int64),
        "empty": np.zeros((0, 4), dtype=np.float32),
        "mask": np.array([True, False, True]),
    }
    save_file(tensors, TESTDATA / "formats.safetensors", metadata={"format": "np"})


def main() -> None:
    TESTDATA.mkdir(exist_ok=True)
    write_dequantize(np.random.default_rng(1))
    write_scales()
    write_gguf_formats()
    write_safetensors_formats()


if __name__ == "__main__":
    main()
