from typing import Literal

import torch
from pydantic import Field
from torch import Tensor

from ssal_cli.common.settings import Fraction
from ssal_cli.data.batch import Task, View
from ssal_cli.methods.base import Step
from ssal_cli.methods.guessing import ALIGNED, Aligned, WeakStrong
from ssal_cli.methods.parts.state import Average


class AdaMatch(WeakStrong):
    """AdaMatch (Berthelot et al., 2022): a threshold relative to the confidence on labelled images.

    The paper's random logit interpolation, which serves batch norm across two domains, is left out.
    """

    class Config(WeakStrong.Config):
        da: Aligned = True
        threshold: Fraction = Field(0.95, description="As a share of the labelled batch's mean confidence")
        prior: Literal["labeled", "uniform"] = Field(
            "labeled", description="Align to the mean labelled prediction, or to equal shares"
        )

    # Labels that a strategy picked are no sample of the class prior.
    presets = {"fast": ALIGNED | {"method.prior": "uniform", "method.threshold": 0.55}}

    def __init__(self, config: Config, task: Task, width: int) -> None:
        super().__init__(config, task, width)
        self.prior = Average(torch.zeros(task.classes), first_sets=True)
        self.confidence = Average(torch.tensor(0.0))

    def guess(self, step: Step) -> Tensor:
        prior = self.prior.update(step[View.LABELED].probabilities.mean(0), self.momentum(step))
        return self.align(
            step[View.WEAK].probabilities, step, prior if self.config.prior == "labeled" else None
        )

    def weigh(self, guess: Tensor, step: Step) -> Tensor:
        confidence = self.confidence.update(step[View.LABELED].probabilities.amax(1).mean(), momentum=0)
        step.log["threshold"] = threshold = self.config.threshold * confidence
        return guess.amax(1) >= threshold
