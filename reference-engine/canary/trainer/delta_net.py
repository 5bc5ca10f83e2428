"""Qwen3.5's gated delta net, over a packed lesson."""

import ctypes
import functools
import math
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from arithmetic import PRODUCTS, matrix, normalize, project
from packing import Packed

KEY_HEADS, VALUE_HEADS, SIZE, TAPS = 2, 4, 32, 4
# In tokens, for each head. They are not learned, since lessons are too short to show what a longer memory would do.
MEMORIES = (10, 40, 120, 300)
# Its softplus is 1.
STEP_BIAS = math.log(math.e - 1)


@functools.cache
def library() -> ctypes.CDLL:
    with tempfile.TemporaryDirectory() as folder:
        built, source = f"{folder}/delta_rule.so", Path(__file__).parent / "delta_rule.c"
        flags = ["-O3", "-march=native", "-ffast-math", "-fopenmp-simd", "-shared", "-fPIC"]
        subprocess.run(["cc", *flags, "-o", built, source], check=True)
        return ctypes.CDLL(built)


def call(function: Any, inputs: tuple[Tensor, ...], *others: Tensor) -> None:
    fields = torch.tensor([*inputs[-1].shape, *(x.data_ptr() for x in inputs)])
    function(*(ctypes.c_void_p(x.data_ptr()) for x in (fields, *others)))


class DeltaRule(torch.autograd.Function):
    """Takes the fields of Inputs in delta_rule.c, from the parents on."""

    @staticmethod
    def forward(context: Any, *inputs: Tensor) -> Tensor:
        context.inputs = tuple(x.contiguous() for x in inputs)
        outputs = torch.empty(inputs[1].shape)
        call(library().forward, context.inputs, outputs)
        return outputs

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        gradients = [torch.empty(x.shape) for x in context.inputs[1:-1]]
        call(library().backward, context.inputs, gradient.contiguous(), *gradients)
        return None, *gradients, None


class Convolve(torch.autograd.Function):
    """A causal convolution along each token's ancestors."""

    @staticmethod
    def forward(context: Any, x: Tensor, taps: Tensor, parents: Tensor) -> Tensor:
        # A last row of zeros is its own parent, and that of the roots.
        parents = functional.pad(parents, (0, 1), value=-1) % (len(x) + 1)
        context.parents, context.taps, context.inputs = parents, taps.T.contiguous(), [functional.pad(x, (0, 0, 0, 1))]
        result = context.inputs[0] * context.taps[-1]
        for back in range(1, TAPS):
            context.inputs.append(context.inputs[-1].index_select(0, parents))
            result.addcmul_(context.inputs[-1], context.taps[-1 - back])
        return result[:-1]

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        gradient = functional.pad(gradient, (0, 0, 0, 1))
        to_x = gradient * context.taps[0]
        for tap in context.taps[1:]:
            to_x = (gradient * tap).index_add_(0, context.parents, to_x)
        return to_x[:-1], torch.stack([(gradient * x).sum(0) for x in reversed(context.inputs)], 1), None


class DeltaNet(nn.Module):
    def __init__(self, hidden: int, loudness: float) -> None:
        super().__init__()
        channels, values = (2 * KEY_HEADS + VALUE_HEADS) * SIZE, VALUE_HEADS * SIZE
        self.mixed = matrix(channels, hidden, 1)
        self.taps = matrix(channels, TAPS, 1)
        self.gate = matrix(values, hidden, 0.8)
        self.strength = matrix(VALUE_HEADS, hidden, 0.5)
        self.gain = nn.Parameter(torch.ones(SIZE))
        self.output = matrix(hidden, values, loudness)
        self.register_buffer("step", matrix(VALUE_HEADS, hidden, 0.4).detach())
        self.rates = 1 / torch.tensor(MEMORIES)

    def freeze(self) -> None:
        for name, weight in list(self.named_parameters()):
            delattr(self, name)
            self.register_buffer(name, weight.detach())

    def forward(self, x: Tensor, lesson: Packed) -> Tensor:
        unit = normalize(x)
        rounded = unit.to(PRODUCTS)
        heads = functional.silu(Convolve.apply(project(rounded, self.mixed).float(), self.taps, lesson.parents))
        directions, values = heads.view(len(x), -1, SIZE).split([2 * KEY_HEADS, VALUE_HEADS], 1)
        directions = (normalize(directions) * SIZE**-0.5)[:, :, None].expand(-1, -1, VALUE_HEADS // KEY_HEADS, -1)
        queries, keys = directions.flatten(1, 2).chunk(2, 1)
        # The state also fades over the tokens that a stand-in stands for.
        elapsed = (lesson.positions - lesson.positions[lesson.parents]).clamp(min=1)
        decays = (-self.rates * functional.softplus(unit.detach() @ self.step.T + STEP_BIAS) * elapsed[:, None]).exp()
        strengths = (unit @ self.strength.T).sigmoid()
        read = DeltaRule.apply(lesson.parents, queries * SIZE**-0.5, keys, values, strengths, decays)
        gated = (normalize(read) * self.gain).flatten(1).to(PRODUCTS) * functional.silu(project(rounded, self.gate))
        return x + project(gated, self.output)
