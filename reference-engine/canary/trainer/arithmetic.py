"""The operations that every block uses, as quick as a CPU makes them."""

from typing import Any

import torch
from torch import Tensor, nn

EPSILON = 1e-6
# Products in bf16 are four times quicker where the CPU has it, and far slower elsewhere.
PRODUCTS = torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32
# PyTorch compiles a kernel for each shape of product, so every length is padded to a multiple of this.
BLOCK = 64


class Normalize(torch.autograd.Function):
    """RMS normalization, in half the passes over memory that autograd would make of it."""

    @staticmethod
    def forward(context: Any, x: Tensor) -> Tensor:
        scale = torch.linalg.vector_norm(x, dim=-1, keepdim=True).square_().div_(x.shape[-1]).add_(EPSILON).rsqrt_()
        unit = x * scale
        context.save_for_backward(unit, scale)
        return unit

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:
        unit, scale = context.saved_tensors
        along = torch.linalg.vecdot(gradient, unit).unsqueeze(-1)
        return gradient.addcmul(unit, along, value=-1 / unit.shape[-1]).mul_(scale)


normalize = Normalize.apply


def project(x: Tensor, weight: Tensor) -> Tensor:
    return x.to(PRODUCTS) @ weight.to(PRODUCTS).T


def matrix(outputs: int, inputs: int, gain: float) -> nn.Parameter:
    return nn.Parameter(torch.randn(outputs, inputs) * gain / inputs**0.5)
