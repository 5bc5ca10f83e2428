"""Sets a copying circuit by formula. Gradient descent is slow to find one, and quick to improve it."""

import torch

from hybrid import Hybrid
from network import Network

LOOKBACK = 3


@torch.no_grad()
def wire(network: Network) -> None:
    """The first layer notes the three tokens before each one. A head of each later layer then finds
    where the last three tokens occurred before, and predicts what followed them."""
    shape = network.shape
    size = shape.head_size
    # The state holds the token, a short note of each earlier token, and a constant.
    own = shape.hidden * 7 // 16
    note = (shape.hidden - own - 1) // LOOKBACK
    starts = [0] + [own + back * note for back in range(LOOKBACK)]
    network.words[:, own:] *= 0.25
    network.words[:, -1] = 4
    network.space[-1] = 0

    first = network.layers[0].attention
    first.query_gain.fill_(2)
    first.key_gain.fill_(2)
    first.query[: LOOKBACK * size] *= 0.2
    first.key *= 0.2
    # Position alone decides these heads' scores, through the pairs that rotate fast.
    fast = size * 3 // 16
    strength = 0.93 * (1 + torch.arange(fast) * 64 / size) ** -0.375
    for keys, values in zip(first.key.split(size), first.value.split(size), strict=True):
        keys[: 2 * fast : 2, -1] = strength
        values[:note] = torch.eye(note, shape.hidden)
    for head in range(LOOKBACK):
        turned_back = strength * network.rotations[head + 1, :fast].conj()
        first.query[head * size :][: 2 * fast, -1] = torch.view_as_real(turned_back).flatten()
        first.output[starts[head + 1] :, head * size :][:note, :note] = torch.eye(note)

    copied = min(own, size)
    for layer in (later.attention for later in network.layers[1:]):
        layer.query[:size] *= 0.3
        layer.key[:size] *= 0.3
        row = size // 2  # Content is matched in the pairs that hardly rotate.
        for back, width in enumerate([size * 7 // 32, size * 5 // 32, size * 4 // 32]):
            layer.query[row:, starts[back] :][:width, :width] += torch.eye(width)
            layer.key[row:, starts[back + 1] :][:width, :width] += torch.eye(width)
            row += width
        layer.value[:copied] = torch.eye(copied, shape.hidden)
        layer.output[:copied, :copied] += torch.eye(copied) * 1.6 / max(2, shape.layers - 1)


@torch.no_grad()
def wire_head(network: Hybrid) -> None:
    """The head holds a token and the state before it, so one layer can find what followed that token earlier."""
    half, size = network.shape.hidden // 2, network.shape.head_size
    join, attention, matched = network.head.join, network.head.layer.attention, size // 2
    join[:half, :half] += torch.eye(half)
    join[half:, 2 * half : 3 * half] += torch.eye(half)
    attention.query[matched:size, :matched] += torch.eye(matched)
    attention.key[matched:size, half : half + matched] += torch.eye(matched)
    attention.value[:size] = torch.eye(size, 2 * half)
    attention.output[:size, :size] += 2 * torch.eye(size)
