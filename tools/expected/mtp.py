"""A tiny model's greedy drafts, from transformers' blocks put together as vLLM's MTP heads are.

Position i reads token i + 1 and the model's final, normalized state at token i. Each later step of a draft reads the
head's own. vLLM alone also blanks the first embedding in DeepSeek's form of the head, which is not done here.
"""

import copy
import json
from pathlib import Path

import torch
from models_common import Model
from safetensors.torch import load_file

LENGTHS = (2, 129, 260)
STEPS = 3

# The token's norm, the state's norm, the projection of both and the last norm.
QWEN = ("mtp.pre_fc_norm_embedding", "mtp.pre_fc_norm_hidden", "mtp.fc", "mtp.norm")
GLM = tuple(f"model.layers.3.{name}" for name in ("enorm", "hnorm", "eh_proj", "shared_head.norm"))
# For each model type: those, the prefix of the head's layer, and a layer of the model that is of its kind.
HEADS = {
    **dict.fromkeys(("qwen3_5", "qwen3_5_moe", "qwen3_next"), (QWEN, "mtp.layers.0.", 1)),
    **dict.fromkeys(("glm4_moe", "glm4_moe_lite"), (GLM, "model.layers.3.", 2)),
}


def refilled(module: Model, tensors: dict[str, torch.Tensor], prefix: str) -> Model:
    """Returns a copy of a module that has the weights under a prefix, whose experts are stored apart."""
    module = copy.deepcopy(module)
    for name, values in module.state_dict().items():
        if not name.startswith("mlp.experts."):
            values.copy_(tensors[prefix + name])
            continue
        parts = name.removeprefix("mlp.experts.").removesuffix("_proj").split("_")
        for expert, rows in enumerate(values):
            rows.copy_(torch.cat([tensors[f"{prefix}mlp.experts.{expert}.{part}_proj.weight"] for part in parts]))
    return module


def save_expected(model: Model, folder: Path) -> None:
    if model.config.model_type not in HEADS:
        return
    (token_norm, state_norm, projection, last_norm), prefix, like = HEADS[model.config.model_type]
    tensors = load_file(folder / "safetensors/model.safetensors")
    body = getattr(model.model, "language_model", model.model)
    normalize_token, normalize_state = (refilled(body.norm, tensors, f"{name}.") for name in (token_norm, state_norm))
    head = copy.deepcopy(body)
    head.layers = torch.nn.ModuleList([refilled(body.layers[like], tensors, prefix)])
    head.norm = refilled(body.norm, tensors, f"{last_norm}.")
    head.config.layer_types = ["full_attention"]

    drafts = []
    for length in LENGTHS:
        tokens = torch.randint(0, body.config.vocab_size, (length,)).tolist()
        states, logprobs = body(torch.tensor([tokens[:-1]]), use_cache=False).last_hidden_state, []
        for _ in range(STEPS):
            embedded = body.embed_tokens(torch.tensor([tokens[1:]]))
            both = torch.cat([normalize_token(embedded), normalize_state(states)], -1)
            joined = both @ tensors[f"{projection}.weight"].float().T
            own = head(inputs_embeds=joined, use_cache=False).last_hidden_state[:, -1:]
            logits = model.lm_head(own).flatten()
            logprobs.append([round(value, 6) for value in logits.double().log_softmax(-1).tolist()])
            tokens, states = [*tokens, int(logits.argmax())], torch.cat([states, own], 1)
        drafts.append({"sequence": tokens[:length], "guesses": tokens[length:], "logprobs": logprobs})
    (folder / "expected-mtp.json").write_text(json.dumps(drafts, separators=(",", ":")) + "\n")
