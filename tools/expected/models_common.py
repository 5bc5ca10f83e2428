"""What models_tiny.py and models_published.py share: transformers in float32, GGUF weights and the controls."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
import torch
import transformers

TESTDATA = Path(__file__).resolve().parents[2] / "reference-engine/internal/model/testdata"

# Where GGUF's name for an architecture is not its model_type.
GGUF_ARCHITECTURES = {"granitemoehybrid": "granite", "ministral3": "mistral3"}

type Model = Any
type Rounder = Callable[[torch.Tensor], torch.Tensor]


def model_class(config: transformers.PreTrainedConfig) -> Any:
    multimodal = hasattr(config, "text_config")
    return transformers.AutoModelForImageTextToText if multimodal else transformers.AutoModelForCausalLM


def load(folder: Path) -> Model:
    model = model_class(transformers.AutoConfig.from_pretrained(folder)).from_pretrained(folder, dtype=torch.float32)
    return model.requires_grad_(False)


def gguf_architecture(model: Model) -> str:
    return GGUF_ARCHITECTURES.get(model.config.model_type, str(model.config.model_type))


def gguf_tensors(model: Model) -> Iterator[tuple[str, str, torch.Tensor]]:
    """Yields each GGUF tensor's name, its parameter's, and the rows of that which it holds. A tied one is left out."""
    architectures = {name: value for value, name in gguf.MODEL_ARCH_NAMES.items()}
    table = gguf.get_tensor_name_map(architectures[gguf_architecture(model)], model.config.num_hidden_layers)
    for name, parameter in model.named_parameters():
        rows = torch.arange(len(parameter))
        # Outside Qwen, the rotated pairs become neighbours.
        if not model.config.model_type.startswith("qwen") and (".q_proj." in name or ".k_proj." in name):
            rows = rows.reshape(-1, 2, model.model.layers[0].self_attn.head_dim // 2).transpose(1, 2).flatten()
        parts = {name.replace("shared_mlp.output_linear", "mlp.down_proj"): rows}
        if "shared_mlp.input_linear" in name:
            halves = zip(("mlp.gate_proj", "mlp.up_proj"), rows.chunk(2), strict=True)
            parts = {name.replace("shared_mlp.input_linear", part): half for part, half in halves}
        for part, part_rows in parts.items():
            yield str(table.get_name(part, (".weight", ".bias"))), name, part_rows


def take_gguf_weights(model: Model, path: Path) -> dict[str, int]:
    """Replaces the model's weights by the file's, and returns each parameter's block length."""
    tensors = {tensor.name: tensor for tensor in gguf.GGUFReader(path).tensors}
    block_lengths = {}
    for stored_name, name, rows in gguf_tensors(model):
        tensor, parameter = tensors[stored_name], model.get_parameter(name)
        values = torch.from_numpy(np.array(gguf.dequantize(tensor.data, tensor.tensor_type), dtype=np.float32))
        parameter[rows] = values.reshape(len(rows), *parameter.shape[1:])
        block_lengths[name] = gguf.GGML_QUANT_SIZES[tensor.tensor_type][0]
    block_lengths.setdefault("lm_head.weight", block_lengths["model.embed_tokens.weight"])
    return block_lengths


def unrounded(values: torch.Tensor) -> torch.Tensor:
    return values


def through(dtype: torch.dtype) -> Rounder:
    return lambda values: values.to(dtype).float()


def through_int8(block_length: int) -> Rounder:
    """GGML's Q8_0 for blocks of 32, which keeps its scale as float16, and Q8_K for blocks of 256."""

    def round_block(block: torch.Tensor) -> torch.Tensor:
        largest = block.abs().amax(-1, keepdim=True)
        scale = (largest / 127).half().float() if block_length == 32 else largest / 127
        return torch.nan_to_num(torch.round(block * (torch.tensor(127.0) / largest))) * scale

    return lambda values: torch.cat([round_block(block) for block in values.split(block_length, -1)], -1)


def logprobs(model: Model, tokens: list[int], control: str, block_lengths: dict[str, int]) -> torch.Tensor:
    """Returns the distribution after each token, under the control "exact", "int8" or "bf16"."""
    bfloat16 = through(torch.bfloat16)
    round_cache = {"exact": unrounded, "int8": through(torch.float16), "bf16": bfloat16}[control]

    def attend(
        _module: torch.nn.Module, query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, *_: Any, **options: Any
    ) -> tuple[torch.Tensor, None]:
        result = torch.nn.functional.scaled_dot_product_attention(
            query, round_cache(key), round_cache(value), is_causal=True, scale=options["scaling"], enable_gqa=True
        )
        return result.transpose(1, 2), None

    def on_input(rounder: Rounder) -> Callable[[torch.nn.Module, Any], torch.Tensor]:
        return lambda _, inputs: rounder(inputs[0])

    hooks = []
    for name, module in model.named_modules():
        if isinstance(module, torch.nn.Linear) and control == "int8":
            block_length = max(32, block_lengths.get(f"{name}.weight", 1))
            hooks.append(module.register_forward_pre_hook(on_input(through_int8(block_length))))
        elif isinstance(module, torch.nn.Linear) and control == "bf16":
            hooks.append(module.register_forward_pre_hook(on_input(bfloat16)))
            hooks.append(module.register_forward_hook(lambda _, __, output: bfloat16(output)))
        elif name.endswith(("layernorm", "model.norm")) and control == "bf16":
            # These norms read the residual stream itself, so rounding their input in place rounds the stream.
            hooks.append(module.register_forward_pre_hook(on_input(lambda stream: stream.copy_(bfloat16(stream)))))

    if control != "exact":
        transformers.AttentionInterface.register("control", attend)
    model.set_attn_implementation("eager" if control == "exact" else "control")
    logits = model(torch.tensor([tokens]), use_cache=False).logits[0]
    for hook in hooks:
        hook.remove()
    return torch.log_softmax(logits.double(), -1).float()
