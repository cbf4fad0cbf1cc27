"""Replaying a step as one CUDA graph: with small batches, launching kernels outlasts running them."""

from collections.abc import Callable
from dataclasses import fields

import torch
from torch import Tensor

from ssal_cli.compute.private import copy_all
from ssal_cli.data.batch import Minibatch

WARM_UP_STEPS = 3
"""Libraries pick kernels and allocate workspace in the first calls, which a graph cannot hold."""


def _tensors(batch: Minibatch) -> list[Tensor]:
    values = (getattr(batch, field.name) for field in fields(batch))
    return [*batch.inputs.values(), *(value for value in values if isinstance(value, Tensor))]


class Replayed:
    """Calls `work` for a few steps, records the next call, and replays that from then on."""

    def __init__(self, work: Callable[[Minibatch], None]) -> None:
        self._work, self._calls = work, 0
        self._graph, self._stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
        self._recorded: list[Tensor] = []

    def __call__(self, batch: Minibatch) -> None:
        self._calls += 1
        if self._calls <= WARM_UP_STEPS:
            self._stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(self._stream):
                self._work(batch)
            torch.cuda.current_stream().wait_stream(self._stream)
            return
        if self._recorded:
            copy_all(self._recorded, _tensors(batch))
        else:
            self._recorded = _tensors(batch)
            # By default, recording forbids the thread that reads ahead to pin memory.
            with torch.cuda.graph(self._graph, stream=self._stream, capture_error_mode="thread_local"):
                self._work(batch)
        self._graph.replay()
