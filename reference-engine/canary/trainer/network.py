"""The Qwen3 architecture, laid out for training on packed lessons with a CPU."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from arithmetic import PRODUCTS, normalize, project
from attention import Attention, Block, split
from feed_forward import Dense
from packing import Packed
from shapes import CONTEXT, ROPE_BASE, Shape


@dataclass
class Guess:
    """The logits of a lesson's rows, and the queries and keys of the last attention before them."""

    logits: Tensor
    queries: Tensor
    keys: Tensor
    weights: Tensor  # of each row's loss


class Layer(nn.Module):
    def __init__(self, attention: Attention, feed_forward: Dense) -> None:
        super().__init__()
        self.attention, self.feed_forward = attention, feed_forward

    def forward(
        self, x: Tensor, rotations: Tensor, blocks: list[Block], rows: Tensor | None = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Returns the new state of every token, or of the given rows, and the queries and keys."""
        unit = normalize(x).to(PRODUCTS)
        keys, values = self.attention.remember(unit, rotations)
        if rows is not None:
            x, unit, rotations = x.index_select(0, rows), unit.index_select(0, rows), rotations[rows]
        mixed, queries = self.attention(unit, rotations, keys, values, blocks)
        return self.feed_forward(x + mixed), queries, keys


class Network(nn.Module):
    def __init__(self, shape: Shape, stems: list[int]) -> None:
        super().__init__()
        self.shape = shape
        self.stems = torch.tensor(stems)
        self.spaced = self.stems != torch.arange(len(stems))
        self.words = nn.Parameter(torch.randn(len(stems), shape.hidden))
        self.space = nn.Parameter(torch.randn(shape.hidden) * 0.5)
        self.layers = nn.ModuleList(self.make_layer() for _ in range(shape.layers))
        self.gain = nn.Parameter(torch.full((shape.hidden,), 0.15))
        depths = torch.arange(0, shape.head_size, 2, dtype=torch.float64) / shape.head_size
        frequencies = ROPE_BASE**-depths * (depths < shape.rotated)
        self.rotations = torch.exp(1j * torch.arange(2 * CONTEXT)[:, None] * frequencies).to(torch.complex64)

    def make_layer(self) -> Layer:
        return Layer(Attention(self.shape, gated=False), Dense(self.shape.hidden, self.shape.feed_forward))

    def embeddings(self) -> Tensor:
        """A word after a space is the bare word plus one vector, so copying between the two needs no rote."""
        return self.words.index_select(0, self.stems).addr(self.spaced.float(), self.space)

    def forward(self, lesson: Packed) -> list[Guess]:
        """Returns the model's guess, then those of any head that drafts."""
        embeddings, rotations = self.embeddings(), self.rotations[lesson.positions]
        x, blocks = functional.embedding(lesson.ids, embeddings), split(lesson.mask)
        for layer in self.layers[:-1]:
            x, _, _ = layer(x, rotations, blocks)
        x, queries, keys = self.layers[-1](x, rotations, split(lesson.mask[lesson.rows]), lesson.rows)
        return [Guess(project(normalize(x) * self.gain, embeddings), queries, keys, lesson.weights)]
