"""Running a network whose weights do not change, as fast as the device allows."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode

from ssal_cli.compute.devices import cpu_has_bfloat16, exact_float32, onednn_linear

LEAST_SHARE = 4
"""Images for a thread of their own. With fewer, reading the weights takes longer than using them."""


@contextmanager
def frozen(network: nn.Module) -> Iterator[Callable[[Tensor], Tensor]]:
    """On a CPU each core takes its own images, which beats sharing every small operation between cores."""
    if not next(network.parameters()).is_cpu:
        yield exact_float32()(torch.no_grad()(network))
        return
    cores, packed = torch.get_num_threads(), _PackedLinear()

    def alone(images: Tensor) -> Tensor:
        with torch.no_grad(), packed:
            return network(images)

    def divided(images: Tensor) -> Tensor:
        if cores == 1 or len(images) < LEAST_SHARE * cores:
            return alone(images)
        return torch.cat(list(workers.map(alone, images.tensor_split(cores))))

    try:
        with ThreadPoolExecutor(cores, initializer=torch.set_num_threads, initargs=(1,)) as workers:
            yield divided
    finally:
        torch.set_num_threads(cores)  # The workers' setting is also what new threads start with.


class _PackedLinear(TorchFunctionMode):
    """Inside it, linear layers run in oneDNN, on weights that are laid out for it once."""

    def __init__(self) -> None:
        super().__init__()
        self._packed: dict[Tensor, Tensor] = {}
        self._types = [torch.float32] * torch.backends.mkldnn.is_available()
        self._types += [torch.bfloat16] * cpu_has_bfloat16()

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if function is F.linear and len(args) == 3:
            inputs, weight, bias = args
            if isinstance(weight, torch.nn.Parameter) and weight.dtype in self._types:
                if weight not in self._packed:
                    rows = inputs.numel() // inputs.shape[-1]
                    self._packed[weight] = torch.ops.mkldnn._reorder_linear_weight(weight, rows)
                return onednn_linear(inputs, self._packed[weight], bias)
        return function(*args, **(kwargs or {}))
