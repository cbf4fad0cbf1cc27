"""The family of methods that label the whole pool between generations of networks."""

from typing import Annotated, Any, Literal

import torch
from pydantic import Field
from torch import Tensor

from ssal_cli.data.batch import Task, Use, View
from ssal_cli.methods.base import Losses, Method, Predictor, Step
from ssal_cli.methods.guessing import Adaptive, Aligned, Strength, UnlabeledWeight
from ssal_cli.methods.parts.alignment import class_factors
from ssal_cli.methods.parts.losses import histogram, normalize, weighted_cross_entropy
from ssal_cli.methods.parts.prior import Prior

Balance = Annotated[bool, Field(description="Draw every pseudo-label's class equally often")]
Rounds = Annotated[int, Field(ge=1, le=100, description="Networks trained after the supervised one")]


class SelfTraining(Method):
    """The first network is supervised. Each later one starts afresh and also learns its forerunner's labels.

    A step takes a labelled batch and a batch of the chosen pool images, and sums their mean losses.
    """

    class Config(Method.Config):
        rounds: Rounds = 3
        weight: UnlabeledWeight = 1
        view: Literal["weak", "strong"] = Field("strong", description="The view that learns the pseudo-label")
        balance: Balance = False
        da: Aligned = False
        da_strength: Strength = 1
        da_adaptive: Adaptive = False

    labels: Tensor
    trust: Tensor
    unknown: Tensor

    def __init__(self, config: Any, task: Task, width: int) -> None:
        super().__init__(config, task, width)
        self.generations, self.classes = config.rounds + 1, task.classes
        self.student_view = View.STRONG if config.view == "strong" else View.WEAK
        self.prior = Prior(task)
        self.register_buffer("labels", torch.zeros(task.pool_size, dtype=torch.int64))
        self.register_buffer("trust", torch.zeros(task.pool_size))
        unknown = torch.ones(task.pool_size, dtype=torch.bool).index_fill_(0, task.labeled_rows, False)
        self.register_buffer("unknown", unknown, persistent=False)

    def begin(self, phase: int) -> None:
        self.views = dict.fromkeys(
            [View.LABELED, self.student_view] if phase else [View.LABELED], Use.TRAINED
        )

    def prepare(self, predictor: Predictor) -> None:
        if self.config.da and self.config.da_adaptive:
            self.prior.estimate(predictor.plain)

    def choose(self, predictor: Predictor, generation: int) -> tuple[Tensor, Tensor]:
        """Each pool image's pseudo-label, and its weight from 0 to 1."""
        raise NotImplementedError

    def draws(self) -> Tensor:
        """How often to draw each pool image."""
        chosen = (self.trust > 0).float()
        if not self.config.balance:
            return chosen
        return chosen / histogram(self.labels, self.classes, chosen).clamp_min(1)[self.labels]

    def pool_losses(self, logits: Tensor, rows: Tensor) -> Losses:
        """On the student's logits for these rows of the pool, before `weight`."""
        return {"unlabeled": weighted_cross_entropy(logits, self.labels[rows], self.trust[rows])}

    @torch.no_grad()
    def relabel(self, predictor: Predictor, generation: int) -> Tensor:
        labels, trust = self.choose(predictor, generation)
        self.labels.copy_(labels)
        self.trust.copy_(trust * self.unknown)
        return self.draws()

    def forward(self, step: Step) -> Losses:
        losses = {"labeled": step.labeled_loss()}
        if self.student_view not in self.views:
            return losses
        rows = step.batch.unlabeled
        step.pseudo_labels = self.labels[rows], self.trust[rows]
        step.log["pool_share"] = (self.trust > 0).float().mean()
        pool = self.pool_losses(step[self.student_view].logits, rows)
        return losses | {name: self.config.weight * loss for name, loss in pool.items()}

    def align(self, probabilities: Tensor) -> Tensor:
        if not self.config.da:
            return probabilities
        factors = class_factors(probabilities, self.config.da_strength, self.prior.shares)
        return normalize(probabilities * factors)
