"""Packs a lesson into one sequence, as a tree in which its examples share their common start."""

import math
import re
from dataclasses import dataclass

import numpy as np
import torch
from tokenizers import Tokenizer

from arithmetic import BLOCK
from lessons import Example

# A sentence that stands for many tokens of padding; see scenarios/internal/lessons/padding.go.
STAND_IN = re.compile("\ue000(\\d+)\ue001(.*?)\ue002")
# Replies with free choices cannot be learned exactly, and their noise would drown out the rest.
WEIGHTS = {"prose": 0.12, "runaway": 0.08, "forced-json": 0.1}
OVERRUN_WEIGHT = 0.3
# The tasks whose replies are made of tokens from the prompt.
COPYING = (
    "echo",
    "long-wide-echo",
    "join",
    "needle",
    "json",
    "tool-call",
    "two-calls",
    "no-tool-fits",
    "tool-result",
    "next-call",
    "first-of-two",
)
# Nearer than this, a stand-in's tokens count only as themselves.
NEIGHBOURHOOD = 24

Token = tuple[int, int, float]  # id, position, and the logarithm of how many tokens it stands for


@dataclass
class Packed:
    ids: torch.Tensor
    positions: torch.Tensor
    parents: torch.Tensor  # the token before each, or -1
    mask: torch.Tensor  # [query, key], added to attention scores
    rows: torch.Tensor  # the tokens that have a loss, in ascending order
    targets: torch.Tensor
    weights: torch.Tensor
    owners: torch.Tensor  # the example whose reply each row belongs to, or -1
    cues: torch.Tensor  # the token that each row should look for in its context, or -1
    forced: torch.Tensor  # the row's place in an object that a grammar forces, or below 0


def pack(examples: list[Example], tokenizer: Tokenizer, crowding: float) -> Packed:
    """crowding, from 0 to 1, is how fully stand-ins draw the attention of the tokens that they stand for."""
    paths = []
    for owner, example in enumerate(examples):
        path = place(example.prompt, tokenizer)
        reply, overrun = (tokenizer.encode(text).ids for text in (example.reply, example.overrun))
        # Even a free reply must start as the right kind of reply.
        closing = tokenizer.token_to_id("</think>")
        opening = reply.index(closing) + 2 if closing in reply else 0
        weights = [1.0 if n <= opening else WEIGHTS.get(example.task, 1.0) for n in range(len(reply))]
        cues = find_cues(reply, tokenizer) if example.task in COPYING else [-1] * len(reply)
        forced = opening if example.task == "forced-json" else len(reply)
        losses = [(i, weights[n], owner, cues[n], n - forced) for n, i in enumerate(reply)]
        losses += [(i, OVERRUN_WEIGHT, -1, -1, -1) for i in overrun]
        start = path[-1][1] + 1
        paths.append((path + [(i, start + n, 0.0) for n, i in enumerate((reply + overrun)[:-1])], losses))

    # Sorted paths visit the tree depth first, so the descendants of a token follow it in one run.
    tokens: list[Token] = []
    subtree_ends: list[int] = []
    parents: list[int] = []
    branch: list[int] = []
    rows: list[tuple[int, int, float, int, int, int]] = []
    for path, losses in sorted(paths):
        shared = next((n for n, i in enumerate(branch) if n == len(path) or tokens[i] != path[n]), len(branch))
        branch[shared:] = range(len(tokens), len(tokens) + len(path) - shared)
        tokens += path[shared:]
        parents += [-1, *branch][shared:-1]
        subtree_ends += [0] * (len(path) - shared)
        for i in branch:
            subtree_ends[i] = len(tokens)
        rows += [(i, *loss) for i, loss in zip(branch[-len(losses) :], losses, strict=True)]

    # The padding is rows with no weight, and tokens that see only themselves.
    rows += [(len(tokens) - 1, 0, 0.0, -1, -1, -1)] * (-len(rows) % BLOCK)
    while len(tokens) % BLOCK:
        tokens.append((0, 0, 0.0))
        parents.append(-1)
        subtree_ends.append(len(tokens))

    ids, positions, bias = (np.array(column) for column in zip(*tokens, strict=True))
    order = np.arange(len(tokens))[:, None]
    visible = (order >= order.T) & (order < np.array(subtree_ends))
    far = positions[:, None] > positions + NEIGHBOURHOOD
    mask = np.where(visible, far * (crowding * bias).astype(np.float32), np.float32("-inf"))
    columns = (torch.tensor(column) for column in zip(*sorted(rows), strict=True))
    return Packed(*map(torch.from_numpy, (ids, positions, np.array(parents), mask)), *columns)


def find_cues(reply: list[int], tokenizer: Tokenizer) -> list[int]:
    """A token is its own cue, except where the model decides whether to call: there it is the tool's name."""
    words = [tokenizer.id_to_token(i) for i in reply]
    cues = list(reply)
    for n, word in enumerate(words):
        if word == "<tool_call>":
            name = next(i for i, later in zip(reply[n:], words[n:], strict=True) if later.startswith("_"))
            cues[n] = name
            if n > 1 and words[n - 2] == "</tool_call>":
                cues[n - 1] = name
        elif word == "Sorry":
            cues[n] = tokenizer.token_to_id("</think>")
    return cues


def place(prompt: str, tokenizer: Tokenizer) -> list[Token]:
    """Tokenizes a prompt, leaving room around each stand-in for the tokens that it stands for."""
    encoding = tokenizer.encode(STAND_IN.sub(r"\2", prompt))
    steps, bias = [1] * len(encoding), [0.0] * len(encoding)
    removed = 0
    for match in STAND_IN.finditer(prompt):
        start, count = match.start() - removed, int(match[1])
        removed += len(match[0]) - len(match[2])
        first, last = encoding.char_to_token(start), encoding.char_to_token(start + len(match[2]) - 1)
        # Any split will do, if every example of the lesson gets the same.
        before = int(count * (count * 0.618 % 1))
        steps[first] += before
        steps[last + 1] += count - before
        # Its first tokens lack their true neighbours, so they are not typical enough to multiply.
        typical = range(first + 3, last + 1)
        for i in typical:
            bias[i] = math.log(1 + 1.5 * count / len(typical))
    return list(zip(encoding.ids, (np.cumsum(steps) - 1).tolist(), bias, strict=True))
