"""The network and its methods as one module: a batch goes in, losses come out."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from ssal_cli.classifier.network import Network, Output
from ssal_cli.compute.devices import autocast, exact_float32
from ssal_cli.data.batch import Minibatch, Use, View
from ssal_cli.methods.base import Losses, Method, Step
from ssal_cli.training.micro_batches import MicroBatches, images_that_fit
from ssal_cli.training.parallel import Passes
from ssal_cli.training.pseudo_labels import RecentPseudoLabels


class Objective(nn.Module):
    def __init__(self, network: Network, methods: Sequence[Method], precision: torch.dtype) -> None:
        """The first method is the semi-supervised one. The others are plug-ins."""
        super().__init__()
        self.network, self.methods, self.precision = network, list(methods), precision
        self.method_modules = nn.ModuleList(methods)
        self.recent = RecentPseudoLabels()
        self.losses: Losses = {}
        """Of the last step, detached."""
        self.statistics: dict[str, Tensor] = {}
        """What the methods logged in the last step."""
        self.micro_batches = MicroBatches()
        self._norms: list[Any] = [
            layer for layer in network.modules() if getattr(layer, "track_running_stats", False)
        ]

        self.views: dict[View, Use] = {}
        for method in methods:
            for view, use in method.views.items():
                self.views[view] = max(use, self.views.get(view, use))
        encoded = [view for view, use in self.views.items() if use > Use.RAW]
        # Batch norm must see the method's views together, and no plug-in's, as it did in the paper.
        own = [view for view in encoded if methods[0].views.get(view, Use.RAW) > Use.RAW]
        trained = [view for view in encoded if self.views[view] is Use.TRAINED]
        self._joint = own if self._norms else trained
        self._trained_apart = [view for view in trained if view not in self._joint]
        self._targets_apart = [view for view in encoded if view not in trained + self._joint]

    @property
    def log(self) -> dict[str, Tensor]:
        return self.losses | self.statistics

    def fit_into(self, free: int, image: Tensor) -> None:
        """Divide the passes over images like this one, if their activations exceed `free` bytes."""
        self.micro_batches.limit = images_that_fit(self.network, self._run_apart, image, free)

    def forward(self, batch: Minibatch, progress: Tensor, steps: int, teacher: Network | None) -> Losses:
        def run_teacher(inputs: Tensor) -> Output:
            assert teacher is not None, "The method must set needs_teacher."
            with autocast(inputs.device, self.precision):
                return teacher(inputs)

        passes, limited = Passes(), self.micro_batches.within_limit
        self.micro_batches.begin_step()
        with torch.no_grad():  # First, so that the passes with gradient reuse its memory.
            outputs = passes.over_views(limited(self._run_apart), batch.inputs, self._targets_apart)
        outputs |= passes.over_views(limited(self._run), batch.inputs, self._joint)
        outputs |= passes.over_views(limited(self._run_apart), batch.inputs, self._trained_apart)

        network = passes.divided(limited(self._run_apart))
        exact = passes.divided(limited(self._run_exactly))
        averaged = torch.no_grad()(passes.divided(limited(run_teacher)))
        step = Step(batch, outputs, network, exact, averaged, progress, steps)
        losses: Losses = {}
        for method in self.methods:
            losses |= method(step)
        if step.pseudo_labels:
            labels, weights = step.pseudo_labels
            self.recent.push(batch.unlabeled, labels, weights)
            step.log["mask_rate"] = weights.float().mean()
        self.losses = {name: value.detach() for name, value in losses.items()}
        self.statistics = {name: value.detach() for name, value in step.log.items()}
        return losses

    def _run(self, inputs: Tensor) -> Output:
        """Only the network runs in half precision. A method's statistics and losses stay float32."""
        with autocast(inputs.device, self.precision):
            return self.network(inputs)

    def _run_apart(self, inputs: Tensor) -> Output:
        with self._statistics_kept():
            return self._run(inputs)

    def _run_exactly(self, inputs: Tensor) -> Output:
        with self._statistics_kept(), exact_float32():
            return self.network(inputs)

    @contextmanager
    def _statistics_kept(self) -> Iterator[None]:
        for layer in self._norms:
            layer.track_running_stats = False
        try:
            yield
        finally:
            for layer in self._norms:
                layer.track_running_stats = True
