"""vLLM's CPU worker, with the compiled operators that it calls."""

import torch
from vllm.v1.worker.cpu_worker import CPUWorker as Worker

# isort: split
# The worker must be vLLM's first import.
from vllm.v1.sample.ops.topk_topp_sampler import apply_top_k_top_p_pytorch

from vllm_nogpu import hybrid

__all__ = ["Worker"]

hybrid.register()


@torch.library.custom_op("_C::init_cpu_memory_env", mutates_args=())
def bind_memory(nodes: list[int]) -> None:
    """Binds to no NUMA node."""


@torch.library.custom_op("_C::cpu_topk_topp_exact", mutates_args=("logits",))
def top_k_top_p(logits: torch.Tensor, k: torch.Tensor | None, p: torch.Tensor | None) -> None:
    """Hands over to vLLM's own PyTorch version."""
    logits.copy_(apply_top_k_top_p_pytorch(logits, k, p))
