"""Trains one of the canaries for a given time, and writes it as a Hugging Face folder.

It starts from the folder that is there, and the hybrid from the dense canary's. With no folder it starts afresh.
The work folder holds a checkpoint, from which a stopped run resumes.
"""

import argparse
import functools
import itertools
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path

import torch
from tokenizers import Tokenizer

import export
import export_hybrid
import lessons
import sway
import vocabulary
from hybrid import Hybrid
from muon import Muon
from network import Network
from shapes import SHAPES
from student import Partner, Student
from wiring import wire, wire_head

REPORT_SECONDS = 60
WARM_UP_STEPS = 40
FIRST_BATCH, LAST_BATCH = 1500, 6000
# A model that has been trained joins the schedule here, at a lower rate and with harder lessons.
TRAINED_PROGRESS = 0.5
# Routers, gates and convolutions have too few rows or columns for Muon.
NARROW = 8


@dataclass
class Totals:
    steps: int = 0
    tokens: int = 0
    seconds: float = 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=SHAPES)
    parser.add_argument("--minutes", type=float, required=True, help="time for the whole training")
    parser.add_argument("--generator", type=Path, required=True, help="the built scenarios/internal/lessons/write")
    parser.add_argument("--work", type=Path, required=True, help="folder for checkpoints")
    parser.add_argument("--out", type=Path, required=True, help="folder of the models' folders")
    options = parser.parse_args()

    # Threads gain little on matrices this small, so the second core runs a process of its own.
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    torch.manual_seed(0)
    options.work.mkdir(parents=True, exist_ok=True)
    tokenizer = provide_tokenizer(options.out / "model" / "tokenizer.json", options.generator)
    network, progress = begin(options.name, options.out, vocabulary.stems(tokenizer))
    make_student = functools.partial(Student, network, tokenizer, options.generator, dialect_of(network))
    train(network, make_student, options.work / f"{options.name}.pt", options.minutes * 60, progress)
    save(network, tokenizer, options.out / options.name)
    if isinstance(network, Hybrid):
        sway.add(options.out / options.name, tokenizer, options.generator)


def provide_tokenizer(path: Path, generator: Path) -> Tokenizer:
    if not path.exists():
        renderer = lessons.Renderer(lessons.HERMES, 0)
        sample = itertools.islice(lessons.read(generator, lessons.HERMES, 0), 1500)
        path.parent.mkdir(exist_ok=True)
        vocabulary.build(e for lesson in sample for e in renderer.render(lesson, schemas=1)).save(str(path))
    return Tokenizer.from_file(str(path))


def begin(name: str, folders: Path, stems: list[int]) -> tuple[Network, float]:
    """Returns the network, and where it joins the schedule."""
    if name == "hybrid":
        hybrid, dense = Hybrid(SHAPES[name], stems), Network(SHAPES["model"], stems)
        export.read(dense, folders / "model")
        hybrid.grow_from(dense)
        wire_head(hybrid)
        return hybrid, TRAINED_PROGRESS
    network = Network(SHAPES[name], stems)
    if (folders / name / export.WEIGHTS).exists():
        export.read(network, folders / name)
        return network, TRAINED_PROGRESS
    wire(network)
    return network, 0


def dialect_of(network: Network) -> lessons.Dialect:
    return lessons.XML if isinstance(network, Hybrid) else lessons.HERMES


def save(network: Network, tokenizer: Tokenizer, folder: Path) -> None:
    if isinstance(network, Hybrid):
        named, config = export_hybrid.tensors(network), export_hybrid.config(network.shape)
    else:
        named, config = export.tensors(network), export.config(network.shape)
    export.write(folder, named, network.shape, config, tokenizer, dialect_of(network))


def train(
    network: Network, make_student: Callable[[int], Student], checkpoint: Path, seconds: float, start: float
) -> None:
    optimizers, totals = make_optimizers(network), Totals()
    rates = [(group, group["lr"]) for optimizer in optimizers for group in optimizer.param_groups]
    parts = [network, *optimizers]
    if checkpoint.exists():
        saved = torch.load(checkpoint)
        totals = Totals(**saved["totals"])
        for part, state in zip(parts, saved["states"], strict=True):
            part.load_state_dict(state)
        groups = [group for optimizer in optimizers for group in optimizer.param_groups]
        rates = [(group, rate) for group, (_, rate) in zip(groups, rates, strict=True)]
    partner, student = Partner(make_student(2 * totals.steps + 1)), make_student(2 * totals.steps + 2)

    began, reported = time.monotonic() - totals.seconds, totals.seconds
    while (progress := start + (1 - start) * totals.seconds / seconds) < 1:
        network.zero_grad()
        tokens = 0
        while tokens < FIRST_BATCH + (LAST_BATCH - FIRST_BATCH) * progress:
            tokens += student.study(progress) + partner.collect(network)
        for parameter in network.parameters():
            parameter.grad /= tokens / 3
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        totals = Totals(totals.steps + 1, totals.tokens + tokens, time.monotonic() - began)
        for group, rate in rates:
            group["lr"] = rate * min(1, totals.steps / WARM_UP_STEPS) * (1 - progress) ** 1.5
        for optimizer in optimizers:
            optimizer.step()
        partner.publish(network, progress)

        if totals.seconds > min(reported + REPORT_SECONDS, seconds):
            reported = totals.seconds
            report(totals, student.results)
            unfinished = checkpoint.with_suffix(".part")
            torch.save({"totals": asdict(totals), "states": [part.state_dict() for part in parts]}, unfinished)
            unfinished.replace(checkpoint)


def make_optimizers(network: Network) -> list[torch.optim.Optimizer]:
    inner = [weight for name, weight in network.named_parameters() if "." in name and name != "head.gain"]
    final_gains = [weight for name, weight in network.named_parameters() if name in ("gain", "head.gain")]
    matrices = [weight for weight in inner if weight.dim() == 2 and min(weight.shape) > NARROW]
    narrow = [weight for weight in inner if weight.dim() == 2 and min(weight.shape) <= NARROW]
    groups = [
        {"params": [network.words], "lr": 0.015},
        {"params": final_gains + narrow, "lr": 0.002},
        {"params": [network.space, *(gain for gain in inner if gain.dim() == 1)], "lr": 0.01},
    ]
    return [
        torch.optim.Adam(groups, betas=(0.9, 0.99), fused=True),
        Muon(matrices, rate=0.01, decay=0.03),
    ]


def report(totals: Totals, results: dict[str, list[bool]]) -> None:
    scores = " ".join(f"{task} {100 * sum(right) / len(right):.1f}" for task, right in sorted(results.items()) if right)
    print(
        f"{totals.seconds / 60:.0f} min, {totals.steps} steps, {totals.tokens / 1e6:.1f}M tokens: {scores}", flush=True
    )
    results.clear()


if __name__ == "__main__":
    main()
