"""Grouped-query attention over a packed lesson."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from arithmetic import BLOCK, PRODUCTS, matrix, normalize, project
from shapes import Shape

Block = tuple[Tensor, Tensor]  # the keys that a block of queries sees, and the mask between them


def split(mask: Tensor) -> list[Block]:
    """Most keys lie in a query's future or on another branch, and need not be looked at."""
    blocks = []
    for part in mask.split(BLOCK):
        seen = part.amax(0).isfinite().nonzero()[:, 0]
        padding = (0, -len(seen) % BLOCK)
        visible = functional.pad(part.index_select(1, seen), padding, value=-torch.inf)
        blocks.append((functional.pad(seen, padding), visible.to(PRODUCTS)))
    return blocks


class Attend(torch.autograd.Function):
    """Attention over blocks, as plain matrix products. Inputs are [token, head, size]."""

    @staticmethod
    def forward(context: Any, queries: Tensor, keys: Tensor, values: Tensor, blocks: list[Block]) -> Tensor:
        kv_heads = keys.shape[1]
        context.shape, context.blocks, outputs = keys.shape, [], []
        for part, (seen, mask) in zip(queries.split(BLOCK), blocks, strict=True):
            query = by_group(part, kv_heads)
            key, value = (x.index_select(0, seen).transpose(0, 1).contiguous() for x in (keys, values))
            scores = (query @ key.mT).view(kv_heads, len(part), -1, len(seen)).add_(mask[:, None])
            weights = scores.flatten(1, 2).softmax(-1)
            output = weights @ value
            outputs.append(output.view(kv_heads, len(part), -1))
            context.blocks.append((seen, query, key, value, weights))
        return torch.cat(outputs, 1).transpose(0, 1).flatten(1)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor, Tensor, None]:
        _, kv_heads, size = context.shape
        to_queries, to_keys, to_values = [], torch.zeros(context.shape), torch.zeros(context.shape)
        parts = gradient.unflatten(1, (-1, size)).split(BLOCK)
        for part, (seen, query, key, value, weights) in zip(parts, context.blocks, strict=True):
            to_output = by_group(part, kv_heads)
            to_scores = torch._softmax_backward_data(to_output @ value.mT, weights, -1, PRODUCTS)
            to_queries.append((to_scores @ key).view(kv_heads, len(part), -1))
            to_keys.index_add_(0, seen, by_token(to_scores.mT @ query))
            to_values.index_add_(0, seen, by_token(weights.mT @ to_output))
        return torch.cat(to_queries, 1).transpose(0, 1).reshape(len(gradient), -1, size), to_keys, to_values, None


def by_group(x: Tensor, kv_heads: int) -> Tensor:
    """Turns [token, head, size] into [key-value head, token and head, size]."""
    return x.unflatten(1, (kv_heads, -1)).transpose(0, 1).flatten(1, 2)


def by_token(x: Tensor) -> Tensor:
    return x.transpose(0, 1).to(torch.float32, memory_format=torch.contiguous_format).contiguous()


class Attention(nn.Module):
    """Rotary pairs are adjacent here, to be rotated as complex numbers. The export reorders them."""

    def __init__(self, shape: Shape, gated: bool) -> None:
        super().__init__()
        self.shape = shape
        queries, keys = shape.heads * shape.head_size, shape.kv_heads * shape.head_size
        self.query = matrix(queries, shape.hidden, 0.5)
        self.key = matrix(keys, shape.hidden, 0.5)
        self.value = matrix(keys, shape.hidden, 0.5)
        self.output = matrix(shape.hidden, queries, 0.1)
        self.gate = matrix(queries, shape.hidden, 0.1) if gated else None
        self.query_gain = nn.Parameter(torch.full((shape.head_size,), 1.5))
        self.key_gain = nn.Parameter(torch.full((shape.head_size,), 1.5))

    def remember(self, unit: Tensor, rotations: Tensor) -> tuple[Tensor, Tensor]:
        """Returns the keys and values of normalized states."""
        keys = self.rotated(project(unit, self.key), self.key_gain, rotations)
        return keys, project(unit, self.value).view(keys.shape)

    def forward(
        self, unit: Tensor, rotations: Tensor, keys: Tensor, values: Tensor, blocks: list[Block]
    ) -> tuple[Tensor, Tensor]:
        """Returns what to add to the state, and the queries."""
        queries = self.rotated(project(unit, self.query), self.query_gain * self.shape.head_size**-0.5, rotations)
        mixed = Attend.apply(queries, keys, values, blocks)
        if self.gate is not None:
            mixed = mixed * project(unit, self.gate).sigmoid()
        return project(mixed, self.output), queries

    def rotated(self, x: Tensor, gain: Tensor, rotations: Tensor) -> Tensor:
        heads = normalize(x.float().view(len(x), -1, self.shape.head_size)) * gain
        pairs = torch.view_as_complex(heads.unflatten(-1, (-1, 2)))
        return torch.view_as_real(pairs * rotations[:, None]).flatten(2).to(PRODUCTS)
