"""Causal attention over vLLM's paged KV cache, in plain PyTorch."""

import torch
from torch.nn.functional import scaled_dot_product_attention
from vllm.config import VllmConfig
from vllm.v1.attention.backend import (
    AttentionImpl,
    AttentionMetadataBuilder,
    CommonAttentionMetadata,
    MultipleOf,
)
from vllm.v1.attention.backends.cpu_attn import CPUAttentionBackend
from vllm.v1.kv_cache_interface import AttentionSpec


class Builder(AttentionMetadataBuilder[CommonAttentionMetadata]):
    def __init__(
        self, kv_cache_spec: AttentionSpec, layer_names: list[str], vllm_config: VllmConfig, device: torch.device
    ) -> None:
        super().__init__(kv_cache_spec, layer_names, vllm_config, device)

    def build(
        self, common_prefix_len: int, common_attn_metadata: CommonAttentionMetadata, fast_build: bool = False
    ) -> CommonAttentionMetadata:
        return common_attn_metadata


class Impl(AttentionImpl[CommonAttentionMetadata]):
    """The cache's shape is [blocks, KV heads, block size, 2 * head size], key first."""

    def __init__(
        self,
        num_heads: int,
        head_size: int,
        scale: float,
        num_kv_heads: int,
        alibi_slopes: list[float] | None,
        sliding_window: int | None,
        kv_cache_dtype: str,
        logits_soft_cap: float | None = None,
        *args: object,
        **kwargs: object,
    ) -> None:
        if alibi_slopes or sliding_window or logits_soft_cap or kv_cache_dtype != "auto":
            raise NotImplementedError("only plain causal attention is implemented")
        self.num_heads, self.head_size, self.scale = num_heads, head_size, scale
        self.num_kv_heads, self.kv_cache_dtype = num_kv_heads, kv_cache_dtype

    def do_kv_cache_update(
        self,
        layer: torch.nn.Module,
        key: torch.Tensor,
        value: torch.Tensor,
        kv_cache: torch.Tensor,
        slot_mapping: torch.Tensor,
    ) -> None:
        rows = (slot_mapping >= 0).nonzero()[:, 0]  # Padding has the slot -1.
        slots, block_size = slot_mapping[rows], kv_cache.shape[2]
        kv_cache[slots // block_size, :, slots % block_size] = torch.cat((key, value), -1)[rows]

    def forward(
        self,
        layer: torch.nn.Module,
        query: torch.Tensor,
        key: torch.Tensor,
        value: torch.Tensor,
        kv_cache: torch.Tensor,
        attn_metadata: CommonAttentionMetadata | None,
        output: torch.Tensor,
        output_scale: torch.Tensor | None = None,
        output_block_scale: torch.Tensor | None = None,
    ) -> torch.Tensor:
        if attn_metadata is None:  # A warm-up run.
            return output.zero_()
        starts, block_size = attn_metadata.query_start_loc.tolist(), kv_cache.shape[2]
        for i, length in enumerate(attn_metadata.seq_lens[: attn_metadata.num_reqs].tolist()):
            start, end = starts[i], starts[i + 1]
            if start == end:
                continue
            blocks = attn_metadata.block_table_tensor[i, : -(-length // block_size)]
            k, v = kv_cache[blocks].transpose(0, 1).flatten(1, 2)[None, :, :length].float().chunk(2, -1)
            q = query[start:end].transpose(0, 1)[None].float()
            mask = torch.ones(end - start, length, dtype=torch.bool).tril(length - (end - start))
            out = scaled_dot_product_attention(q, k, v, mask, scale=self.scale, enable_gqa=True)
            output[start:end] = out[0].transpose(0, 1)
        return output


class Backend(CPUAttentionBackend):
    @staticmethod
    def get_supported_kernel_block_sizes(kv_cache_spec: object = None) -> list[int | MultipleOf]:
        return [MultipleOf(16)]

    @staticmethod
    def get_impl_cls() -> type[Impl]:
        return Impl

    @staticmethod
    def get_builder_cls() -> type[Builder]:
        return Builder
