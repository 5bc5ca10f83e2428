"""Computes gradients on fresh lessons, in this process and in a second one on any spare core."""

import itertools
import os
import random
import time
from collections import defaultdict
from pathlib import Path
from typing import Any

import torch
from tokenizers import Tokenizer
from torch import Tensor
from torch.nn import functional
from torch.nn.utils import parameters_to_vector, vector_to_parameters

import lessons
from feed_forward import Experts
from network import Guess, Network
from packing import Packed, pack

# Their replies are random, so they are never exactly right.
UNSCORED = ("prose", "runaway", "forced-json")
UNSURE = 0.05
LEAST_WORTH, UNSCORED_WORTH = 0.25, 0.6
POINTING_WEIGHT, BALANCE_WEIGHT, DRAFT_WEIGHT, SIGN_WEIGHT = 0.5, 0.001, 0.25, 0.001


class Student:
    def __init__(
        self, network: Network, tokenizer: Tokenizer, generator: Path, dialect: lessons.Dialect, seed: int
    ) -> None:
        self.network, self.tokenizer = network, tokenizer
        self.lessons, self.renderer = lessons.read(generator, dialect, seed), lessons.Renderer(dialect, seed)
        self.experts = [module for module in network.modules() if isinstance(module, Experts)]
        starts = (tokenizer.decode([i], skip_special_tokens=False).lstrip()[:1] for i in range(len(network.stems)))
        self.starts_no_object = torch.tensor([start not in ("", "{") for start in starts])
        self.signs = torch.tensor([tokenizer.token_to_id(sign) for sign in '",:[]{}1tf'])
        self.random = random.Random(seed)
        # For each task, the share of recent examples in which the model was unsure of a token.
        self.needs: dict[str, float] = defaultdict(lambda: 1.0)
        # Every lesson is new, so these are results on unseen data.
        self.results: dict[str, list[bool]] = defaultdict(list)

    def study(self, progress: float) -> int:
        """Adds one lesson's gradient to the network's, and returns the number of its tokens."""
        # Both make lessons dearer, and circuits harder to find, so they come in once there are circuits.
        schemas, crowding = 0.05 + 0.75 * progress**2, min(1, 2.5 * progress)
        examples = self.renderer.render(self.choose(), schemas)
        packed = pack(examples, self.tokenizer, crowding)
        (loss, doubts), *drafts = (self.grade(packed, guess) for guess in self.network(packed))
        imbalance = sum(experts.imbalance for experts in self.experts)
        (loss + DRAFT_WEIGHT * sum(draft for draft, _ in drafts) + BALANCE_WEIGHT * imbalance).backward()

        unsure, missed = (set(packed.owners[doubts > limit].tolist()) for limit in (UNSURE, 0.5))
        for depth, (_, draft_doubts) in enumerate(drafts, 1):
            self.results[f"draft-{depth}"] += (draft_doubts[packed.cues >= 0] < 0.5).tolist()
        for owner, example in enumerate(examples):
            if example.task not in UNSCORED:
                self.results[example.task].append(owner not in missed)
                self.needs[example.task] += ((owner in unsure) - self.needs[example.task]) / 200
        return len(packed.ids)

    def grade(self, packed: Packed, guess: Guess) -> tuple[Tensor, Tensor]:
        """Returns the loss, and for each row the chance of any token but its target."""
        logits, forced = guess.logits.float(), (packed.forced == 0).nonzero()
        if len(forced):
            logits = logits.index_put((forced, self.starts_no_object.nonzero().T), torch.tensor(-torch.inf))
        logprobs = logits.log_softmax(-1)
        losses = functional.nll_loss(logprobs, packed.targets, reduction="none")
        # The schema may ask for any of these, which must then be likelier than white space.
        signs = -logprobs.index_select(1, self.signs)[packed.forced > 0].sum()
        doubts = 1 - losses.detach().neg().exp()
        pointing = self.pointing_loss(packed, doubts * guess.weights, guess.queries, guess.keys)
        return losses.dot(guess.weights) + pointing + SIGN_WEIGHT * signs, doubts

    def pointing_loss(self, packed: Packed, doubts: Tensor, queries: Tensor, keys: Tensor) -> Tensor:
        """Where the model is in doubt, turns its last copying heads to the row's cue. The main loss
        hardly moves attention to a token that gets none, and would sit on a plateau for most of the run."""
        chosen = ((packed.cues >= 0) & (doubts > UNSURE)).nonzero()[:, 0]
        stems, mask = self.network.stems, packed.mask[packed.rows[chosen]]
        sources = (stems[packed.ids] == stems[packed.cues[chosen], None]) & mask.isfinite()
        found = sources.any(-1)
        chosen, mask, sources = chosen[found], mask[found], sources[found]
        attention = (queries[chosen, :2].float() @ keys[:, 0].T.float() + mask[:, None]).log_softmax(-1)
        on_sources = attention.masked_fill(~sources[:, None], -torch.inf).flatten(1).logsumexp(-1)
        return -POINTING_WEIGHT * on_sources.clamp(max=0).dot(doubts[chosen])

    def choose(self) -> dict[str, Any]:
        """Leaves out some of the examples of tasks that are going well, and lessons that have no others."""
        while True:
            lesson, neediest = next(self.lessons), max(self.needs.values(), default=1)
            worth = [
                UNSCORED_WORTH if e["task"] in UNSCORED else max(LEAST_WORTH, (self.needs[e["task"]] / neediest) ** 0.5)
                for e in lesson["examples"]
            ]
            if self.random.random() < max(worth):
                kept = (self.random.random() * max(worth) <= w for w in worth)
                return lesson | {"examples": list(itertools.compress(lesson["examples"], kept))}


class Partner:
    """A second student at the lowest priority. Training never waits for it, so a busy core costs nothing."""

    TOKENS = 1000
    STALEST = 2

    def __init__(self, student: Student) -> None:
        self.weights = parameters_to_vector(student.network.parameters()).detach().share_memory_()
        self.gradient = torch.zeros_like(self.weights).share_memory_()
        # The partner writes the gradient only while tokens is 0, and the trainer reads it only otherwise.
        self.step, self.progress, self.tokens, self.gradient_step = torch.zeros(4, dtype=torch.float64).share_memory_()
        arguments = (student, os.getpid())
        torch.multiprocessing.get_context("fork").Process(target=self.work, args=arguments, daemon=True).start()

    def work(self, student: Student, trainer: int) -> None:
        os.nice(19)
        parameters = list(student.network.parameters())
        while os.getppid() == trainer:
            step, tokens = self.step.item(), 0
            vector_to_parameters(self.weights.clone(), parameters)
            student.network.zero_grad()
            while tokens < self.TOKENS:
                tokens += student.study(self.progress.item())
            student.results.clear()
            while self.tokens and os.getppid() == trainer:
                time.sleep(0.005)
            self.gradient.copy_(parameters_to_vector(parameter.grad for parameter in parameters))
            self.gradient_step.fill_(step)
            self.tokens.fill_(tokens)

    def collect(self, network: Network) -> int:
        """Adds any recent gradient of the partner's to the network's, and returns the number of its tokens."""
        tokens = int(self.tokens)
        if tokens == 0:
            return 0
        recent = self.step - self.gradient_step <= self.STALEST
        if recent:
            parameters = list(network.parameters())
            for parameter, part in zip(parameters, self.gradient.split([p.numel() for p in parameters]), strict=True):
                parameter.grad += part.view_as(parameter)
        self.tokens.zero_()
        return tokens if recent else 0

    def publish(self, network: Network, progress: float) -> None:
        self.weights.copy_(parameters_to_vector(network.parameters()).detach())
        self.step += 1
        self.progress.fill_(progress)
