from typing import Literal

import torch
from pydantic import Field
from torch import Tensor
from torch.nn import functional as F

from ssal_cli.classifier.network import unit_length
from ssal_cli.common.settings import Count, Fraction, Weight
from ssal_cli.compute.devices import autocast, pick_precision
from ssal_cli.data.batch import Task, Use, View
from ssal_cli.methods.base import Losses, Method, Predictor, Step
from ssal_cli.methods.parts.state import write_rows


class Realign(Method):
    """Feature re-alignment (Yin, Liu and Sun, CVPR 2025), a plug-in beside any weak/strong method.

    The similarity loss matches an unlabelled image to a labelled one by their strong views and pulls
    their weak features together. The contrastive loss pulls an image's weak and strong features together:
    as whole vectors, or dimension by dimension over the batch, as Barlow Twins does (Zbontar et al., 2021).
    The formulas are a reconstruction from a summary of the paper. Three things are ours: centring,
    without which both losses are met by moving all features one way; the ramp; and `agreed_only`.
    """

    class Config(Method.Config):
        similarity: Weight = Field(1, description="Weight of L_s")
        contrastive: Weight = Field(1, description="Weight of L_c")
        form: Literal["cosine", "dimensions"] = Field("cosine", description="What L_c makes agree")
        off_diagonal: Weight = Field(0.0051, description="Under `dimensions`, of correlating different ones")
        queue: Count = Field(10, le=100, description="T, the strong views kept of each labelled image")
        centre: bool = Field(True, description="Subtract each view's batch mean")
        agreed_only: bool = Field(False, description="L_s only where the match has the accepted pseudo-label")
        ramp: Fraction = Field(0, description="Share of the run over which L_s rises")

    views = {
        View.LABELED: Use.TARGET,
        View.WEAK: Use.TRAINED,
        View.STRONG: Use.TRAINED,
        View.LABELED_STRONG: Use.TARGET,
    }
    weak_queue: Tensor
    strong_queue: Tensor
    targets: Tensor

    def __init__(self, config: Config, task: Task, width: int) -> None:
        super().__init__(config, task, width)
        self.register_buffer("weak_queue", torch.zeros(len(task.targets), width))
        self.register_buffer("strong_queue", torch.zeros(len(task.targets), config.queue, width))
        self.register_buffer("targets", task.targets.clone())

    def prepare(self, predictor: Predictor) -> None:
        """Fill both queues, so that every labelled image has T strong views however short the run."""
        self.weak_queue.copy_(self._unit(predictor.labeled(View.LABELED, 0).features))
        for slot in range(self.config.queue):
            self.strong_queue[:, slot] = self._unit(predictor.labeled(View.LABELED_STRONG, slot).features)

    def forward(self, step: Step) -> Losses:
        weak, strong = self._unit(step[View.WEAK].features), self._unit(step[View.STRONG].features)
        match = self._match(strong)
        distance = 1 - (weak * self.weak_queue[match]).sum(1)
        if self.config.agreed_only and step.pseudo_labels:
            labels, weights = step.pseudo_labels
            distance = distance * weights * (labels == self.targets[match])
        self._remember(step)
        return {
            "similarity": self.config.similarity * step.ramp(self.config.ramp) * distance.mean(),
            "contrastive": self.config.contrastive * self._gap(weak, strong),
        }

    def _gap(self, weak: Tensor, strong: Tensor) -> Tensor:
        if self.config.form == "cosine":
            return (1 - (weak * strong).sum(1)).mean()
        count, width = weak.shape
        # Each dimension is standardised over the batch. Unit vectors have small variances, hence the `eps`.
        weak, strong = (F.layer_norm(view.T, (count,), eps=1e-8) for view in (weak, strong))
        correlations = weak @ strong.T / count
        same = correlations.diagonal()
        different = correlations.square().sum() - same.square().sum()
        return ((1 - same).square().sum() + self.config.off_diagonal * different) / width

    def _unit(self, features: Tensor, batch: Tensor | None = None) -> Tensor:
        """Unit length, about the mean of `batch` (by default, of the features themselves)."""
        if self.config.centre:
            features = features - (features if batch is None else batch).mean(0)
        return unit_length(features)

    @torch.no_grad()
    def _match(self, strong: Tensor) -> Tensor:
        # The largest product in a step, and only its order matters.
        with autocast(strong.device, pick_precision(strong.device)):
            similarity = self.strong_queue.flatten(0, 1) @ strong.T
        return similarity.view(-1, self.config.queue, len(strong)).amax(1).float().T.contiguous().argmax(1)

    @torch.no_grad()
    def _remember(self, step: Step) -> None:
        """The labelled batch may be small, so it is centred on the unlabelled one."""
        labeled, length = step.batch.labeled, self.config.queue
        weak = self._unit(step[View.LABELED].features, step[View.WEAK].features)
        strong = self._unit(step[View.LABELED_STRONG].features, step[View.STRONG].features)
        write_rows(self.weak_queue, labeled, weak)
        write_rows(self.strong_queue.flatten(0, 1), labeled * length + step.batch.visits % length, strong)
