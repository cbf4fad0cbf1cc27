from typing import Literal

import torch
from pydantic import Field
from torch import Tensor

from ssal_cli.data.batch import View
from ssal_cli.methods.base import Losses, Step
from ssal_cli.methods.guessing import Softness, Threshold, Thresholded
from ssal_cli.methods.parts.losses import weighted_cross_entropy

SCHEDULES = {
    "linear": lambda progress: progress,
    "exp": lambda progress: torch.exp(5 * (progress - 1)),
    "log": lambda progress: 1 - torch.exp(-5 * progress),
}


class UDA(Thresholded):
    """UDA (Xie et al., 2020): the strong view learns the sharpened guess of a confident weak view.

    Signal annealing drops the labelled images whose true class is already above a rising probability.
    Dropped images still count in the mean.
    """

    class Config(Thresholded.Config):
        threshold: Threshold = 0.8
        temperature: Softness = 0.4
        annealing: Literal["off", "linear", "exp", "log"] = Field("off", description="Of the labelled signal")

    def extra_losses(self, guess: Tensor, weights: Tensor, step: Step) -> Losses:
        if self.config.annealing == "off":
            return {}
        labeled, targets, chance = step[View.LABELED], step.batch.targets, 1 / guess.shape[1]
        ceiling = chance + SCHEDULES[self.config.annealing](step.progress) * (1 - chance)
        unlearnt = labeled.probabilities.gather(1, targets[:, None])[:, 0] <= ceiling
        return {"labeled": weighted_cross_entropy(labeled.logits, targets, unlearnt)}
