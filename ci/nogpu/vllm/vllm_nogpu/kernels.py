"""Faster stand-ins for the Triton kernels that run on every step.

They are optional: Triton's interpreter runs the originals, but takes milliseconds for each launch.
Each has its original's parameters, in order. All other kernels stay in the interpreter.
"""

import ctypes
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from vllm.triton_utils.dispatcher import register_kernels
from vllm.v1.worker.gpu.sample import gumbel


def _row(tables: Tensor, strides: Tensor, group: int, row: int) -> Tensor:
    """Views one row of a block table, which the runner passes by address."""
    width = int(strides[group])
    memory = (ctypes.c_int32 * width).from_address(tables.tolist()[group] + 4 * width * row)
    return torch.frombuffer(memory, dtype=torch.int32)


def pos_seq_lens(
    pos: Tensor, seq_lens: Tensor, requests: Tensor, starts: Tensor, computed: Tensor, _max: int, **_: int
) -> None:
    seq_lens.zero_()
    at = starts.tolist()
    for i, done in enumerate(computed[requests].tolist()):
        seq_lens[i] = length = done + at[i + 1] - at[i]
        pos[at[i] : at[i + 1]] = torch.arange(done, length)


def combine_tokens(
    input_ids: Tensor,
    requests: Tensor,
    last_sampled: Tensor,
    starts: Tensor,
    seq_lens: Tensor,
    prefill_len: Tensor,
    drafts: Tensor,
    _stride: int,
    cu_logits: Tensor,
    logits_indices: Tensor,
    NUM_NEW_SAMPLED_TOKENS: int = 1,
    **_: int,
) -> None:
    at, cu = starts.tolist(), cu_logits.tolist()
    for i, request in enumerate(requests.tolist()):
        count, end = cu[i + 1] - cu[i], at[i + 1]
        logits_indices[cu[i] : cu[i + 1]] = torch.arange(end - count, end)
        generated = int(seq_lens[i]) - int(prefill_len[request])
        if generated <= 0:
            continue
        if NUM_NEW_SAMPLED_TOKENS and generated >= count:
            input_ids[end - count] = int(last_sampled[request])
        if (drafted := count - NUM_NEW_SAMPLED_TOKENS) > 0:
            input_ids[end - drafted : end] = drafts[request, :drafted]


def count_sampled(
    sampled: Tensor,
    rejected: Tensor,
    seq_lens: Tensor,
    cu_logits: Tensor,
    requests: Tensor,
    prefill_len: Tensor,
    IS_SINGLE_TOKEN: bool,
) -> None:
    n = len(requests)
    decoding = seq_lens[:n] >= prefill_len[requests]
    sampled[:n] = decoding * (1 if IS_SINGLE_TOKEN else sampled[:n])
    rejected[:n] = decoding * (cu_logits[: n + 1].diff() - sampled[:n])


def post_update(
    requests: Tensor,
    computed: Tensor,
    last_sampled: Tensor,
    bin_counts: Tensor | None,
    _s1: int,
    tokens: Tensor,
    _s2: int,
    sampled: Tensor,
    rejected: Tensor,
    starts: Tensor | None,
    all_tokens: Tensor,
    _s3: int,
    total_len: Tensor,
    drafts: Tensor | None,
    drafts_out: Tensor,
    _num_drafts: int,
    **_: int,
) -> None:
    for i, request in enumerate(requests.tolist()):
        if request < 0:
            continue
        if drafts is not None:
            drafts_out[request] = drafts[i]
        for token in tokens[i, : int(sampled[i])].tolist():
            last_sampled[request] = all_tokens[request, int(total_len[request])] = token
            total_len[request] += 1
            if bin_counts is not None:
                bin_counts[request, token] += 1
        computed[request] += (0 if starts is None else starts[i + 1] - starts[i]) - rejected[i]


def gather_block_tables(
    requests: Tensor,
    sources: Tensor,
    targets: Tensor,
    strides: Tensor,
    num_blocks: Tensor,
    _stride: int,
    num_reqs: int,
    *_: Tensor,
    MASK_SLIDING_WINDOW: bool,
    BLOCK_SIZE: int,
) -> None:
    """Leaves the rows past the batch alone, as our attention does not read them."""
    assert not MASK_SLIDING_WINDOW
    for group in range(len(strides)):
        for i, request in enumerate(requests[:num_reqs].tolist()):
            n = int(num_blocks[group, request])
            _row(targets, strides, group, i)[:n] = _row(sources, strides, group, request)[:n]


def slot_mappings(
    _max: int,
    requests: Tensor,
    starts: Tensor,
    pos: Tensor,
    tables: Tensor,
    strides: Tensor,
    block_sizes: Tensor,
    enabled: Tensor,
    _sharded: Tensor,
    slots: Tensor,
    *_: int,
    CP_SIZE: int,
    PAD_ID: int,
    **__: int,
) -> None:
    assert CP_SIZE == 1
    slots.fill_(PAD_ID)
    at = starts.tolist()
    for group, size in enumerate(block_sizes.tolist()):
        for i, request in enumerate(requests.tolist()):
            if request >= 0 and enabled[group]:
                p = pos[at[i] : at[i + 1]]
                slots[group, at[i] : at[i + 1]] = _row(tables, strides, group, request)[p // size] * size + p % size


def log_softmax(out: Tensor, logits: Tensor, _stride: int, ids: Tensor, *_: int, **__: int) -> None:
    out.copy_(logits.float().log_softmax(-1).gather(1, ids))


def ranks(out: Tensor, logits: Tensor, _stride: int, ids: Tensor, *_: int, **__: int) -> None:
    out.copy_((logits >= logits.gather(1, ids.long().view(-1, 1))).sum(1))


def greedy_or(original: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """Takes a short cut when every request is greedy. Random sampling stays vLLM's own."""

    def sample(logits: Tensor, requests: Tensor, temperature: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        plain = len(args) <= 4 and kwargs.get("bias") is None and kwargs.get("logits_cache") is None
        if plain and not temperature[requests].any():
            return logits.argmax(-1)
        return original(logits, requests, temperature, *args, **kwargs)

    return sample


def register() -> None:
    overrides: dict[str, Callable[..., Any]] = {
        "input_batch._prepare_pos_seq_lens_kernel": pos_seq_lens,
        "input_batch._combine_sampled_and_draft_tokens_kernel": combine_tokens,
        "input_batch._get_num_sampled_and_rejected_kernel": count_sampled,
        "input_batch._post_update_kernel": post_update,
        "block_table._gather_block_tables_kernel": gather_block_tables,
        "block_table._compute_slot_mappings_kernel": slot_mappings,
        "sample.logprob._topk_log_softmax_kernel": log_softmax,
        "sample.logprob._ranks_kernel": ranks,
        "sample.gumbel.gumbel_sample": greedy_or(gumbel.gumbel_sample),
    }
    register_kernels({f"vllm.v1.worker.gpu.{name}": impl for name, impl in overrides.items()})
