"""Embedding by the fastest means that a device and a precision allow."""

import copy
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from ssal_cli.compute.devices import pick_precision
from ssal_cli.compute.frozen import frozen
from ssal_cli.encoders.lora import merge_lora
from ssal_cli.encoders.module import EncoderModule, at_size
from ssal_cli.encoders.runtime import Session

if TYPE_CHECKING:
    from ssal_cli.encoders.base import Encoder

CPU = torch.device("cpu")

Embed = Callable[[Tensor], Tensor]
"""From N x 3 x s x s pixels between 0 and 255 to N float32 features."""


def int8_is_faster() -> bool:
    """Whether the CPU has vector instructions for products of bytes: AVX2 or later, or Arm's dot product.

    One with bfloat16 instructions has them too, and they do twice as many products.
    """
    if torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512"):
        return True
    extensions = np.show_config("dicts")["SIMD Extensions"]
    return "ASIMDDP" in [*extensions.get("baseline", ()), *extensions.get("found", ())]


class Runner:
    """A CPU runs an encoder's graph, where it has one. Otherwise its module runs. Both are loaded once."""

    def __init__(self, encoder: "Encoder", tuned: EncoderModule | None = None) -> None:
        """`tuned` is a module from `encoder.load` that has been trained since. A copy of it is what runs."""
        self._encoder = encoder
        self._tuned = None if tuned is None else merge_lora(tuned)
        self._loading = threading.Lock()
        self._sessions: dict[bool, Session | None] = {}
        self._modules: dict[tuple[torch.device, torch.dtype], EncoderModule] = {}

    @contextmanager
    def embedding(self, device: torch.device | None, precision: str) -> Iterator[Embed]:
        """As `Encoder.embedding`."""
        with self._loading:
            means = self._means(device or CPU, precision)
        with means as embed:
            yield lambda pixels: embed(at_size(pixels.to(device or CPU), self._encoder.spec.size)).cpu()

    def _means(self, device: torch.device, precision: str) -> AbstractContextManager[Embed]:
        encoder, int8 = self._encoder, precision == "auto" and int8_is_faster()
        in_doubt = precision == "auto" and not encoder.half_precision
        dtype = torch.float32 if in_doubt else pick_precision(device, precision)
        if not encoder.trainable or (device.type == "cpu" and (int8 or dtype == torch.float32)):
            if int8 not in self._sessions:
                graph = encoder.onnx(int8, self._tuned)
                self._sessions[int8] = Session(graph) if graph else None
            if session := self._sessions[int8]:
                return _on_tensors(session)
        if (device, dtype) not in self._modules:
            module = encoder.load(device=device) if self._tuned is None else copy.deepcopy(self._tuned)
            module.to(device).body.to(dtype)
            self._modules[device, dtype] = module
        return frozen(self._modules[device, dtype])


@contextmanager
def _on_tensors(session: Session) -> Iterator[Embed]:
    with session.running(torch.get_num_threads()) as run:
        yield lambda pixels: torch.from_numpy(run(pixels.cpu().contiguous().numpy())[0])
