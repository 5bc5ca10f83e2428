"""The compiled operators of experts and delta nets, in plain PyTorch. vLLM says which states they read and write."""

from collections.abc import Iterator
from itertools import pairwise

import torch
from torch import Tensor
from torch.nn.functional import silu, softplus
from vllm import _cpu_ops
from vllm.model_executor.layers.fused_moe.experts import cpu_moe
from vllm.model_executor.layers.mamba.ops.cpu import causal_conv1d


def experts(
    out: Tensor,
    x: Tensor,
    gate_up: Tensor,
    down: Tensor,
    gate_up_bias: Tensor | None,
    down_bias: Tensor | None,
    weights: Tensor,
    chosen: Tensor,
    activation: str,
    isa: str,
    already_weighted: bool,
) -> None:
    if activation != "silu" or gate_up_bias is not None or down_bias is not None or already_weighted:
        raise NotImplementedError("only plain SwiGLU experts are implemented")
    total = torch.zeros(x.shape)
    for expert in chosen.unique().tolist():
        rows, ranks = (chosen == expert).nonzero(as_tuple=True)
        gate, up = (x[rows].float() @ gate_up[expert].float().T).chunk(2, -1)
        total[rows] += (silu(gate) * up) @ down[expert].float().T * weights[rows, ranks, None]
    out.copy_(total)


def convolve(
    x: Tensor, cache: Tensor, weight: Tensor, bias: Tensor | None, activation: str, slots: Tensor, *unused: object
) -> Tensor:
    """Takes one token of each sequence. The cache's shape is [slots, channels, taps - 1]."""
    if activation != "silu" or bias is not None:
        raise NotImplementedError("only Qwen's convolution is implemented")
    window = torch.cat((cache[slots], x[..., None].to(cache.dtype)), -1)
    cache[slots] = window[..., 1:]
    return silu((window.float() * weight).sum(-1)).to(x.dtype)


def gating(A_log: Tensor, a: Tensor, b: Tensor, dt_bias: Tensor) -> tuple[Tensor, Tensor]:
    """Returns the logarithm of each head's decay, and the strength of its write."""
    return -A_log.float().exp() * softplus(a.float() + dt_bias.float()), b.float().sigmoid()


class DeltaRule:
    """A batch's tokens. A state's shape is [value heads, key size, value size]."""

    def __init__(self, query: Tensor, key: Tensor, value: Tensor, log_decay: Tensor, strength: Tensor) -> None:
        self.value = value.flatten(0, -3).float()[:, :, None]
        self.query, self.key = self.unit(query) / query.shape[-1] ** 0.5, self.unit(key)
        self.decay, self.strength = log_decay.exp()[..., None, None], strength[..., None, None]
        self.out = torch.zeros_like(self.value, dtype=value.dtype)

    def unit(self, x: Tensor) -> Tensor:
        x = x.flatten(0, -3).float()
        x = x * (x.square().sum(-1, keepdim=True) + 1e-6).rsqrt()
        return x.repeat_interleave(self.value.shape[1] // x.shape[1], 1)[:, :, None]

    def states(self, state: Tensor, start: int, end: int) -> Iterator[Tensor]:
        """Yields the state after each of these tokens."""
        for t in range(start, end):
            state, key = state * self.decay[t], self.key[t]
            state = state + key.mT @ (self.strength[t] * (self.value[t] - key @ state))
            self.out[t] = self.query[t] @ state
            yield state


def prefill(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    g: Tensor,
    beta: Tensor,
    initial_state: Tensor,
    cu_seqlens: Tensor,
    initial_state_indices: Tensor,
    checkpoint_offsets: Tensor | None = None,
    checkpoint_slots: Tensor | None = None,
    **constants: bool,
) -> tuple[Tensor, Tensor]:
    rule, cache = DeltaRule(query, key, value, g, beta), initial_state
    for row, (start, end) in enumerate(pairwise(cu_seqlens.tolist())):
        slot = int(initial_state_indices[row])
        checkpoint = 0 if checkpoint_offsets is None else int(checkpoint_offsets[row])
        for done, state in enumerate(rule.states(cache[slot], start, end), 1):
            if done == checkpoint and checkpoint_slots is not None:
                cache[checkpoint_slots[row]] = state
            if done == end - start:
                cache[slot] = state
    return rule.out[None, :, :, 0], cache


def verify(
    A_log: Tensor,
    dt_bias: Tensor,
    q: Tensor,
    k: Tensor,
    v: Tensor,
    a: Tensor,
    b: Tensor,
    initial_state_source: Tensor,
    spec_state_indices: Tensor,
    num_accepted_tokens: Tensor,
    cu_seqlens: Tensor,
    **constants: bool,
) -> Tensor:
    """Starts from the state of the last token that was accepted, and keeps one for each drafted token."""
    rule, cache = DeltaRule(q, k, v, *gating(A_log, a, b, dt_bias)), initial_state_source
    for row, (start, end) in enumerate(pairwise(cu_seqlens.tolist())):
        slots = spec_state_indices[row].tolist()
        for index, state in enumerate(rule.states(cache[slots[num_accepted_tokens[row] - 1]], start, end)):
            cache[slots[index]] = state
    return rule.out[:, :, 0]


def decode(initial_state_indices: Tensor, use_qk_l2norm_in_kernel: bool, **inputs: Tensor) -> Tensor:
    slots = initial_state_indices[:, None]
    return verify(spec_state_indices=slots, num_accepted_tokens=torch.ones(len(slots), dtype=int), **inputs)[:, None]


def register() -> None:
    # vLLM then convolves prompts and drafts with PyTorch.
    torch.cpu._is_avx512_bf16_supported = torch.cpu._is_amx_tile_supported = lambda: False
    causal_conv1d.causal_conv1d_update_cpu_vec = convolve
    cpu_moe.cpu_prepack_moe_weight, cpu_moe.cpu_fused_moe = lambda weight, isa: weight, experts
    _cpu_ops.fused_gdn_gating_cpu, _cpu_ops.chunk_gated_delta_rule_cpu = gating, prefill
    _cpu_ops.fused_sigmoid_gating_delta_rule_update_cpu = decode
    _cpu_ops.fused_sigmoid_gating_delta_rule_update_spec_cpu = verify
