"""Modules that are nothing but named tensors and a formula."""

from collections.abc import Callable, Mapping
from typing import Self

import torch
from torch import Tensor, nn

from ssal_cli.geometry.distances import blocks


class TensorModule(nn.Module):
    """Its constructor's keywords are its buffers, so its `state_dict` alone rebuilds it."""

    def __init__(self, **tensors: Tensor) -> None:
        super().__init__()
        for name, tensor in tensors.items():
            # A copy, since safetensors refuses tensors that share memory.
            self.register_buffer(name, tensor.clone(memory_format=torch.contiguous_format))

    @classmethod
    def from_tensors(cls, tensors: Mapping[str, Tensor], prefix: str = "") -> Self:
        """The module whose `state_dict` is the part of `tensors` with names that start with `prefix`."""
        own = {name.removeprefix(prefix): value for name, value in tensors.items() if name.startswith(prefix)}
        return cls(**own)


def in_blocks(function: Callable[[Tensor], Tensor], rows: Tensor, width: int) -> Tensor:
    """`function(rows)`, a block at a time, where the function needs `width` entries for each row."""
    result = rows.new_empty(0)
    for block in blocks(rows, width, at_least=256):
        part = function(rows[block])
        if block.start == 0:
            result = part.new_empty(len(rows), *part.shape[1:])
        result[block] = part
    return result
