"""Every use of torch's private operations, each for its speed. A new torch may change any of them."""

from collections.abc import Sequence

import torch
from torch import Tensor


def cpu_has_bfloat16() -> bool:
    if not (torch.backends.mkldnn.is_available() and torch.ops.mkldnn._is_mkldnn_bf16_supported()):
        return False
    # oneDNN also answers yes on AVX-512 processors where it merely emulates bfloat16.
    return torch.backends.cpu.get_cpu_capability() != "AVX512" or torch.cpu._is_avx512_bf16_supported()


def onednn_linear(inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """`F.linear` on the CPU, without gradient. The weight may be packed."""
    return torch.ops.mkldnn._linear_pointwise(inputs.contiguous(), weight, bias, "none", [], "")


def packed_for_onednn(weight: Tensor, rows: int) -> Tensor:
    """The weight in the layout that oneDNN prefers for inputs of about this many rows."""
    return torch.ops.mkldnn._reorder_linear_weight(weight, rows)


def copy_all(targets: Sequence[Tensor], sources: Sequence[Tensor]) -> None:
    """In one kernel, where a loop would launch one for each."""
    torch._foreach_copy_(list(targets), list(sources))
