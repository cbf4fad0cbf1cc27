"""One batch on several ranks.

Each rank runs the network on its share, and the outputs are gathered. Every method then sees the whole
batch, so its losses and its state are the same on all ranks, and the same as in a single process.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from ssal_cli.classifier.network import Output
from ssal_cli.compute import ranks
from ssal_cli.compute.devices import seed_torch, upload
from ssal_cli.data.batch import View
from ssal_cli.training.micro_batches import Run


class Shares(Mapping[View, Tensor]):
    """A batch's inputs, of which this rank has augmented its share. A view is gathered when it is read."""

    def __init__(self, own: dict[View, Tensor], rows: dict[View, int]) -> None:
        self.own, self.rows = own, rows
        self._whole: dict[View, Tensor] = {}

    def __getitem__(self, view: View) -> Tensor:
        if view not in self._whole:
            self._whole[view] = ranks.gather(self.own[view], self.rows[view])
        return self._whole[view]

    def __iter__(self) -> Iterator[View]:
        return iter(self.own)

    def __len__(self) -> int:
        return len(self.own)


def _share_of(whole: Tensor) -> Tensor:
    return whole.index_select(0, upload(np.asarray(ranks.share(len(whole))), whole.device))


class _Gather(torch.autograd.Function):
    """All ranks compute one loss, so each already has the gradient of its rows, and nothing is sent back.

    That is multiplied by the number of ranks, because DistributedDataParallel averages what should be summed.
    """

    @staticmethod
    def forward(context: Any, own: Tensor, rows: int) -> Tensor:
        return ranks.gather(own, rows)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:  # type: ignore[override]
        own = _share_of(gradient) * ranks.count()
        own[len(range(ranks.index(), len(gradient), ranks.count())) :] = 0  # The repeats.
        return own, None


class _Deal(torch.autograd.Function):
    """The inverse of `_Gather`, for methods that take a gradient with respect to the inputs."""

    @staticmethod
    def forward(context: Any, whole: Tensor) -> Tensor:
        context.rows = len(whole)
        return _share_of(whole)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:  # type: ignore[override]
        return ranks.gather(gradient, context.rows) / ranks.count()


class Passes:
    """The network's passes in one step."""

    def __init__(self) -> None:
        self._count = 0

    def over_views(self, run: Run, inputs: Mapping[View, Tensor], views: list[View]) -> dict[View, Output]:
        """One pass over these views together."""
        if not views:
            return {}
        own = [(inputs.own if isinstance(inputs, Shares) else inputs)[view] for view in views]
        with self._own_draws(own[0].device):
            output = run(torch.cat(own))
        sizes = [len(each) for each in own]
        parts = map(Output, output.features.split(sizes), output.logits.split(sizes))
        outputs = dict(zip(views, parts, strict=True))
        if isinstance(inputs, Shares):
            return {view: self._gathered(part, inputs.rows[view]) for view, part in outputs.items()}
        return outputs

    def divided(self, run: Run) -> Run:
        """For inputs that every rank holds in full."""

        def run_share(inputs: Tensor) -> Output:
            with self._own_draws(inputs.device):
                return self._gathered(run(_Deal.apply(inputs)), len(inputs))

        return run if ranks.count() == 1 else run_share

    @staticmethod
    def _gathered(own: Output, rows: int) -> Output:
        whole = _Gather.apply(torch.cat([own.features, own.logits], 1), rows)
        features, logits = whole.split([own.features.shape[1], own.logits.shape[1]], 1)
        return Output(features.contiguous(), logits.contiguous())

    @contextmanager
    def _own_draws(self, device: torch.device) -> Iterator[None]:
        """Dropout and drop path must differ between ranks, and what the methods draw must not."""
        if ranks.count() == 1:
            yield
            return
        self._count += 1
        with torch.random.fork_rng([device] if device.type == "cuda" else []):
            seed_torch(device, torch.initial_seed(), self._count, ranks.index())
            yield


def replicated(module: nn.Module, device: torch.device) -> nn.Module:
    """Starts from the lead's weights and buffers, and averages gradients over the ranks."""
    if ranks.count() == 1:
        return module
    # Steps never branch, so the graph is static. That allows for idle heads, as the rotation one can be.
    wrapped = DistributedDataParallel(module, process_group=ranks.group(device), static_graph=True)
    # Buffers agree by construction from here on, and some are as long as the pool.
    wrapped.broadcast_buffers = False
    return wrapped
