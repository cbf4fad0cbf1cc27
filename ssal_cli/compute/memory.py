"""How much memory an accelerator has left, and carrying on when it runs out."""

import gc
from collections.abc import Callable
from typing import TypeVar

import torch
from torch import Tensor

from ssal_cli.common.errors import out_of_memory

Value = TypeVar("Value")


def free_bytes(device: torch.device) -> int | None:
    """With what torch holds in reserve. None for the CPU, whose system promises more than it has."""
    if device.type == "cuda":
        reserve = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return torch.cuda.mem_get_info(device)[0] + reserve
    if device.type == "mps":
        return torch.mps.recommended_max_memory() - torch.mps.current_allocated_memory()
    return None


def retried(work: Callable[[], Value], make_room: Callable[[], bool]) -> Value:
    """Repeat `work` while it runs out of memory and `make_room` answers that it has changed something."""
    while True:
        try:
            return work()
        except (MemoryError, RuntimeError) as error:
            if not (out_of_memory(error) and make_room()):
                raise
        # Only out here has the traceback let go of the attempt's tensors.
        gc.collect()
        torch.cuda.empty_cache()


class Halving:
    """Calls a function on a batch. Whenever memory runs out, it takes half as many rows from then on."""

    def __init__(self, function: Callable[[Tensor], Tensor]) -> None:
        """`function` must treat each row by itself."""
        self._function = function
        self._most_rows: int | None = None

    def __call__(self, batch: Tensor) -> Tensor:
        def in_parts() -> Tensor:
            if self._most_rows is None:
                return self._function(batch)
            return torch.cat([self._function(part) for part in batch.split(self._most_rows)])

        def halve() -> bool:
            rows = min(len(batch), self._most_rows or len(batch))
            self._most_rows = max(1, rows // 2)
            return rows > 1

        return retried(in_parts, halve)
