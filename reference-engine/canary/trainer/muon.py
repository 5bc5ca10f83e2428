"""The Muon optimizer. PyTorch's always works in bf16, which is very slow on a CPU without support for it."""

from collections.abc import Iterable

import torch
from torch import Tensor

from arithmetic import PRODUCTS


class Muon(torch.optim.Optimizer):
    def __init__(self, matrices: Iterable[Tensor], rate: float, decay: float) -> None:
        super().__init__(matrices, {"lr": rate, "decay": decay})

    @torch.no_grad()
    def step(self) -> None:
        for group in self.param_groups:
            for weight in group["params"]:
                momentum = self.state[weight].setdefault("momentum", torch.zeros_like(weight))
                momentum.lerp_(weight.grad, 0.05)
                direction = orthogonalized(weight.grad.lerp(momentum, 0.95))
                rows, columns = weight.shape
                weight.mul_(1 - group["lr"] * group["decay"])
                weight.sub_(direction, alpha=group["lr"] * max(1, rows / columns) ** 0.5)


def orthogonalized(matrix: Tensor) -> Tensor:
    """Brings every singular value near 1, with five Newton-Schulz steps."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalized(matrix.T).T
    x = (matrix / (matrix.norm() + 1e-12)).to(PRODUCTS)
    for _ in range(5):
        gram = x @ x.T
        x = x.addmm(gram.addmm(gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x
