"""The dense canary's feed-forward block, and the hybrid's experts."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from arithmetic import PRODUCTS, matrix, normalize, project

EXPERTS, CHOSEN = 4, 2
EXPERT_WIDTH, SHARED_WIDTH = 64, 192


class Dense(nn.Module):
    def __init__(self, hidden: int, width: int) -> None:
        super().__init__()
        self.gate = matrix(width, hidden, 0.8)
        self.up = matrix(width, hidden, 0.8)
        self.down = matrix(hidden, width, 0.1)

    def neurons(self, unit: Tensor) -> Tensor:
        unit = unit.to(PRODUCTS)
        return functional.silu(project(unit, self.gate)) * project(unit, self.up)

    def forward(self, x: Tensor) -> Tensor:
        return x + project(self.neurons(normalize(x)), self.down)


class Experts(Dense):
    """The shared expert's neurons, then each routed expert's. So few are quicker computed all, and weighted."""

    def __init__(self, hidden: int) -> None:
        super().__init__(hidden, SHARED_WIDTH + EXPERTS * EXPERT_WIDTH)
        self.router = matrix(EXPERTS, hidden, 2.5)
        self.shared_gate = matrix(1, hidden, 0.1)
        # A loss that is least when the last tokens were spread evenly over the experts.
        self.imbalance = torch.zeros(())

    def forward(self, x: Tensor) -> Tensor:
        unit = normalize(x)
        chances = (unit @ self.router.T).softmax(-1)
        chosen = (chances >= chances.detach().topk(CHOSEN).values[:, -1:]).float()
        self.imbalance = chances.sum(0).dot(chosen.mean(0))
        routed = chances * chosen
        shared = (unit @ self.shared_gate.T).sigmoid().expand(-1, SHARED_WIDTH // EXPERT_WIDTH)
        weights = torch.cat([shared, routed / routed.sum(-1, keepdim=True)], 1).to(PRODUCTS)
        neurons = self.neurons(unit).unflatten(1, (-1, EXPERT_WIDTH)) * weights[..., None]
        return x + project(neurons.flatten(1), self.down)

    @torch.no_grad()
    def grow_from(self, dense: Dense) -> None:
        """Computes nearly what dense does: each routed expert starts as a rough copy of the same neurons."""
        neurons = torch.cat([torch.arange(SHARED_WIDTH), (SHARED_WIDTH + torch.arange(EXPERT_WIDTH)).repeat(EXPERTS)])
        for own, source in [(self.gate, dense.gate), (self.up, dense.up), (self.down.T, dense.down.T)]:
            own.copy_(source[neurons])
            own[SHARED_WIDTH:] += 0.15 * source.std() * torch.randn_like(own[SHARED_WIDTH:])
        self.down[:, :SHARED_WIDTH] *= 2  # Its gate starts half open.
