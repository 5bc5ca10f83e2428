"""Qwen3.5's architecture with experts, grown from the dense canary, and its head for the token after next."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from arithmetic import matrix, normalize, project
from attention import Attention, split
from delta_net import DeltaNet
from feed_forward import Experts
from network import Guess, Layer, Network
from packing import Packed
from shapes import Shape

# Of the head's gradient. Enough that the state keeps what the head needs, too little to cost the model accuracy.
SHARE_TO_MODEL = 0.05
# The gains of the delta nets' outputs. The tasks do not need them, so training would leave them too quiet for a wrong
# state to show. The last stays loud and random: it sways free choices, and is outvoted where the model is sure.
LOUDNESS = (0.4, 0.8, 1.0, 4.0)


class Head(nn.Module):
    """Reads a token and the state before it, and guesses the next, as the model would from that token's own state."""

    def __init__(self, layer: Layer, hidden: int) -> None:
        super().__init__()
        self.layer, self.join = layer, matrix(hidden, 2 * hidden, 0.3)
        self.gain = nn.Parameter(torch.full((hidden,), 0.15))

    def joined(self, tokens: Tensor, states: Tensor) -> Tensor:
        return project(torch.cat([normalize(tokens), normalize(states)], 1), self.join).float()

    def forward(self, lesson: Packed, embeddings: Tensor, states: Tensor, rotations: Tensor) -> list[Guess]:
        """Guesses from the model's states, then from its own, as a server's later drafts do."""
        tokens, mask = functional.embedding(lesson.ids, embeddings), lesson.mask[lesson.rows]
        mask[:, 0] = -torch.inf  # The first token has no state before it.
        x = self.joined(tokens, states.index_select(0, lesson.parents.clamp(min=0)))
        keys, values = self.layer.attention.remember(normalize(x), rotations)
        blocks, tokens, rotations = split(mask), tokens[lesson.rows], rotations[lesson.rows]

        def guess(x: Tensor, weights: Tensor) -> tuple[Guess, Tensor]:
            mixed, queries = self.layer.attention(normalize(x), rotations, keys, values, blocks)
            own = normalize(self.layer.feed_forward(x + mixed)) * self.gain
            return Guess(project(own, embeddings), queries, keys, weights), own

        first, own = guess(x.index_select(0, lesson.rows), lesson.weights)
        parents = lesson.parents[lesson.rows]
        earlier = torch.searchsorted(lesson.rows, parents)
        x = self.joined(tokens, own.index_select(0, earlier))
        return [first, guess(x, lesson.weights * (lesson.rows[earlier] == parents))[0]]


class Hybrid(Network):
    """A layer with a delta net comes before each with attention."""

    def __init__(self, shape: Shape, stems: list[int]) -> None:
        super().__init__(shape, stems)
        self.delta_nets = nn.ModuleList(DeltaNet(shape.hidden, loudness) for loudness in LOUDNESS)
        self.delta_nets[-1].freeze()
        self.delta_experts = nn.ModuleList(Experts(shape.hidden) for _ in self.layers)
        self.head = Head(self.make_layer(), shape.hidden)

    def make_layer(self) -> Layer:
        return Layer(Attention(self.shape, gated=True), Experts(self.shape.hidden))

    def forward(self, lesson: Packed) -> list[Guess]:
        embeddings, rotations = self.embeddings(), self.rotations[lesson.positions]
        x, blocks = functional.embedding(lesson.ids, embeddings), split(lesson.mask)
        for delta_net, experts, layer in zip(self.delta_nets, self.delta_experts, self.layers, strict=True):
            x, queries, keys = layer(experts(delta_net(x, lesson)), rotations, blocks)
        states = normalize(x) * self.gain
        logits = project(states.index_select(0, lesson.rows), embeddings)
        drafts = self.head(lesson, embeddings.detach(), states.detach().lerp(states, SHARE_TO_MODEL), rotations)
        return [Guess(logits, queries.index_select(0, lesson.rows), keys, lesson.weights), *drafts]

    @torch.no_grad()
    def grow_from(self, dense: Network) -> None:
        """Starts out as dense, with the new layers for noise."""
        for own, source in [(self.words, dense.words), (self.space, dense.space), (self.gain, dense.gain)]:
            own.copy_(source)
        self.head.gain.copy_(dense.gain)
        for layer, source in zip(self.layers, dense.layers, strict=True):
            layer.attention.load_state_dict(source.attention.state_dict(), strict=False)
            layer.attention.output *= 2  # Its gate starts half open.
            layer.feed_forward.grow_from(source.feed_forward)
