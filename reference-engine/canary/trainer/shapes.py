"""The sizes of the three models."""

from dataclasses import dataclass

CONTEXT = 10240
# So high a base leaves nearly half of each head unrotated over the context, free to match content.
ROPE_BASE = 1e8


@dataclass(frozen=True)
class Shape:
    layers: int  # of attention
    hidden: int
    heads: int
    kv_heads: int
    head_size: int
    feed_forward: int
    # The hybrid leaves the slower pairs of each head wholly unrotated.
    rotated: float = 1


SHAPES = {
    "model": Shape(4, 128, 4, 2, 64, 256),
    "draft": Shape(2, 96, 4, 1, 32, 128),
    "hybrid": Shape(4, 128, 4, 2, 64, 256, rotated=0.5),
}
