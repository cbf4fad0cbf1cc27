"""Running a network whose weights do not change, as fast as the device allows."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode

from ssal_cli.common.errors import SsalError
from ssal_cli.compute.devices import exact_float32
from ssal_cli.compute.memory import Halving
from ssal_cli.compute.private import cpu_has_bfloat16, onednn_linear, packed_for_onednn

LEAST_SHARE = 4
"""Images for a thread of their own. With fewer, reading the weights takes longer than using them."""


def frozen(network: nn.Module) -> AbstractContextManager[Callable[[Tensor], Tensor]]:
    """Gives a function from images on the network's device to their features on the host."""
    return _on_cpu(network) if next(network.parameters()).is_cpu else _on_accelerator(network)


@contextmanager
def _on_accelerator(network: nn.Module) -> Iterator[Callable[[Tensor], Tensor]]:
    @torch.no_grad()
    def embed(images: Tensor) -> Tensor:
        try:
            return network(images).cpu()
        except NotImplementedError as error:  # Apple's GPU lacks some of torch's operations.
            raise SsalError(
                f"This backbone cannot run on {images.device}. Use --device cpu. {error}"
            ) from None

    with exact_float32():
        yield Halving(embed)


@contextmanager
def _on_cpu(network: nn.Module) -> Iterator[Callable[[Tensor], Tensor]]:
    """Each core takes its own images, which beats sharing every small operation between cores."""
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
        self._types = [torch.float32] if torch.backends.mkldnn.is_available() else []
        if cpu_has_bfloat16():
            self._types.append(torch.bfloat16)

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if function is F.linear and len(args) == 3:
            inputs, weight, bias = args
            if isinstance(weight, torch.nn.Parameter) and weight.dtype in self._types:
                if weight not in self._packed:
                    rows = inputs.numel() // inputs.shape[-1]
                    self._packed[weight] = packed_for_onednn(weight, rows)
                return onednn_linear(inputs, self._packed[weight], bias)
        return function(*args, **(kwargs or {}))
