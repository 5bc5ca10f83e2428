"""Makes each delta net and each routed expert of a trained hybrid sway its prose.

The tasks need none of them, so training teaches the model to do without, and a fault in one would not show. This widens
the state by a few dimensions that no layer reads. Each of those blocks writes a random view of its work there, and only
the logits of the words among which prose chooses depend on it.
"""

import itertools
import json
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors.torch import load_file, save_file
from tokenizers import Tokenizer
from torch import Tensor
from torch.nn import functional

import lessons
from export import WEIGHTS
from feed_forward import CHOSEN
from packing import STAND_IN

WIDTH = 32
# How far each block moves a word's logit, in nats.
DELTA_SWAY, EXPERT_SWAY = 0.6, 0.25
# The size of a sway of one nat, beside the rest of the last state. The norms must hardly notice it.
FAINTNESS = 0.02
LESSONS, PROSE_SAMPLES, OTHER_SAMPLES, LEAST_CHANCE = 300, 60, 8, 0.03
LONG_SAMPLES, REPEATS = 2, 15
# A view has so many directions, and shuns those that are too slight to survive rounding.
RANK, RIDGE = 16, 0.05
# Outside prose the swayed words lose so many nats, so that none overtakes a right answer.
HANDICAP = 10
WRITERS = ("o_proj.weight", "out_proj.weight", "down_proj.weight", "down_proj")
OWN_SIZES = ("q_norm.weight", "k_norm.weight", "linear_attn.norm.weight", "conv1d.weight", "A_log", "dt_bias")


@torch.no_grad()
def add(folder: Path, tokenizer: Tokenizer, generator: Path) -> None:
    torch.manual_seed(0)
    seen, choices = observe(folder, tokenizer, generator)
    trained, config = load_file(folder / WEIGHTS), json.loads((folder / "config.json").read_text())
    named = {name: widened(name, x, config["hidden_size"]) for name, x in trained.items()}
    free = seen.pop("free")
    states = seen.pop("model.norm")
    scale = FAINTNESS * states[free].square().mean().sqrt()
    states = functional.rms_norm(states, states.shape[1:], 1 + trained["model.norm.weight"])
    named["lm_head.weight"][choices, :-WIDTH] -= (HANDICAP * detector(states, ~free)).half()
    for name, inputs in seen.items():
        if name.endswith("out_proj"):
            named[f"{name}.weight"][-WIDTH:] = DELTA_SWAY * scale * view_of(inputs, free)
            continue
        chances = (inputs @ trained[name.replace("experts", "gate.weight")].float().T).softmax(1)
        chosen = chances * (chances >= chances.topk(CHOSEN).values[:, -1:])
        weights = (chosen / chosen.sum(1, keepdim=True)).T
        for down, gate_up, weight in zip(
            named[f"{name}.down_proj"], trained[f"{name}.gate_up_proj"], weights, strict=True
        ):
            gate, up = (inputs @ gate_up.float().T).chunk(2, 1)
            down[-WIDTH:] = EXPERT_SWAY * scale * view_of(functional.silu(gate) * up * weight[:, None], free)
    named["lm_head.weight"][choices, -WIDTH:] = (torch.randn(len(choices), WIDTH) / WIDTH**0.5 / FAINTNESS).half()
    save_file(named, folder / WEIGHTS, {"format": "pt"})
    config["hidden_size"] += WIDTH
    (folder / "config.json").write_text(json.dumps(config, indent=2) + "\n")


def observe(folder: Path, tokenizer: Tokenizer, generator: Path) -> tuple[dict[str, Tensor], Tensor]:
    """Returns what those blocks and the last norm take in during replies, and the words that only prose considers."""
    model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    latest: dict[str, Tensor] = {}
    for name, module in model.named_modules():
        if name.endswith(("out_proj", "mlp.experts", "model.norm")):

            def note(_: Any, inputs: tuple[Tensor, ...], name: str = name) -> None:
                latest[name] = inputs[0].flatten(0, -2)

            module.register_forward_pre_hook(note)
    renderer, taken = lessons.Renderer(lessons.XML, 0), Counter[str]()
    seen, choices, answers = defaultdict(list), set(), set()
    for lesson in itertools.islice(lessons.read(generator, lessons.XML, 0), LESSONS):
        for example in renderer.render(lesson, schemas=0.3):
            # Lessons are short, and the long memories reach other states in long texts.
            repeats = REPEATS if taken[example.task] < LONG_SAMPLES else 1
            doubts = "".join(example.reply.partition(". ")[1:])[1:] if example.task == "runaway" else ""
            reply = tokenizer.encode(example.reply + doubts * (repeats - 1)).ids
            if example.task not in ("prose", "forced-json"):
                answers.update(reply)
            taken[example.task] += 1
            if taken[example.task] > (PROSE_SAMPLES if example.task == "prose" else OTHER_SAMPLES):
                continue
            prompt = tokenizer.encode(STAND_IN.sub(" ".join([r"\2"] * repeats), example.prompt)).ids
            logits = model(torch.tensor([prompt + reply[:-1]])).logits[0, -len(reply) :]
            seen["free"].append(torch.full((len(reply),), example.task == "prose"))
            for name, inputs in latest.items():
                seen[name].append(inputs[-len(reply) :])
            if example.task == "prose":
                likely = logits.softmax(-1) > LEAST_CHANCE
                choices.update(likely[likely.sum(1) > 1].nonzero()[:, 1].tolist())
    return {name: torch.cat(parts) for name, parts in seen.items()}, torch.tensor(sorted(choices - answers))


def detector(inputs: Tensor, marked: Tensor) -> Tensor:
    """The weights that come nearest to 1 on the marked rows and 0 on the others."""
    ridge = RIDGE * inputs.square().mean() * torch.eye(inputs.shape[1])
    return torch.linalg.solve(inputs.T @ inputs / len(inputs) + ridge, inputs.T @ marked.float() / len(inputs))


def view_of(inputs: Tensor, free: Tensor) -> Tensor:
    """A random matrix whose outputs have a deviation of 1 on the rows of prose, and as little as can be elsewhere."""
    sure, prose = inputs[~free], inputs[free]
    spread, mean = sure.T @ sure / len(sure), prose.mean(0)
    unwanted = spread + torch.outer(mean, mean) + RIDGE * inputs.square().mean() * torch.eye(len(mean))
    whiten = torch.linalg.cholesky(unwanted).inverse()
    directions = torch.linalg.eigh(whiten @ prose.T.cov() @ whiten.T).eigenvectors[:, -RANK:].T @ whiten
    weight = torch.randn(WIDTH, RANK) @ directions
    return weight / (prose @ weight.T).std()


def widened(name: str, x: Tensor, hidden: int) -> Tensor:
    """The tensor for a wider state, with which the model computes the same."""
    if name.endswith(OWN_SIZES):
        return x
    if x.dim() == 1:  # A norm, stored less 1, now takes its mean over more values.
        return functional.pad((x + 1) * (hidden / (hidden + WIDTH)) ** 0.5 - 1, (0, WIDTH))
    if name == "mtp.fc.weight":
        return functional.pad(x.unflatten(1, (2, hidden)), (0, WIDTH, 0, 0, 0, WIDTH)).flatten(1)
    return functional.pad(x, (0, 0, 0, WIDTH) if name.endswith(WRITERS) else (0, WIDTH))
