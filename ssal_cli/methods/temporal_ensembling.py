import torch
from pydantic import Field
from torch import Tensor

from ssal_cli.common.settings import Rate
from ssal_cli.data.batch import Task, View
from ssal_cli.methods.base import Losses, Step
from ssal_cli.methods.guessing import Consistency, Ramp, UnlabeledWeight
from ssal_cli.methods.parts.losses import normalize
from ssal_cli.methods.parts.state import write_rows


class TemporalEnsembling(Consistency):
    """Temporal Ensembling (Laine and Aila, 2017): an image's target is the average of its past predictions.

    The average moves at each visit and not once an epoch. An image has no loss at its first visit.
    """

    class Config(Consistency.Config):
        weight: UnlabeledWeight = 30
        ramp: Ramp = 80 / 300
        decay: Rate = Field(0.6, description="Momentum of an image's average, at each visit")
        by_labeled_share: bool = Field(True, description="Multiply the weight by the pool's labelled share")

    teacher_view = View.WEAK2
    feature_variant = "Feature dropout is the only noise between an image's visits."
    presets = {
        "fast": {
            **Consistency.presets["fast"],
            "method.by_labeled_share": False,
            "method.weight": 3,
            "head.steps": 900,
        }
    }
    ensemble: Tensor

    def __init__(self, config: Config, task: Task, width: int) -> None:
        super().__init__(config, task, width)
        self.share = len(task.targets) / task.pool_size if config.by_labeled_share else 1
        self.register_buffer("ensemble", torch.zeros(task.pool_size, task.classes))

    def forward(self, step: Step) -> Losses:
        past = self.ensemble[step.batch.unlabeled]
        write_rows(self.ensemble, step.batch.unlabeled, self.guess(step).lerp(past, self.config.decay))
        # After n visits a row sums to 1 - decay ** n, so normalising it is the paper's bias correction.
        errors = self.errors(step[View.WEAK2].logits, normalize(past)) * (past.sum(1) > 0)
        rise = torch.exp(-5 * (torch.ones_like(step.progress) - step.ramp(self.config.ramp)).square())
        weight = self.config.weight * self.share * rise
        return {"labeled": step.labeled_loss(), "unlabeled": weight * errors.mean()}
