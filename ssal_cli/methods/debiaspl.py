import torch
from pydantic import Field
from torch import Tensor

from ssal_cli.common.settings import Weight
from ssal_cli.data.batch import Task, View
from ssal_cli.methods.base import Step
from ssal_cli.methods.guessing import Thresholded
from ssal_cli.methods.parts.state import Average


class DebiasPL(Thresholded):
    """DebiasPL (Wang et al., CVPR 2022): correct pseudo-labels for the classes that the model favours.

    The log of the mean prediction is taken from the weak logits and added, as a margin, to the strong ones.
    This is the core rule, without the EMA teacher and the CLIP labels of the authors' ImageNet runs.
    """

    class Config(Thresholded.Config):
        debias: Weight = Field(0.5, description="Strength of the correction and of the margin")

    presets = {"fast": {"method.debias": 1.0, "method.threshold": 0.5}}

    def __init__(self, config: Config, task: Task, width: int) -> None:
        super().__init__(config, task, width)
        self.predicted = Average(torch.full((task.classes,), 1 / task.classes))

    def guess(self, step: Step) -> Tensor:
        weak = step[View.WEAK]
        debiased = (weak.logits.detach() - self._bias()).softmax(1)
        self.predicted.update(weak.probabilities.mean(0), self.momentum(step))
        return self.align(debiased, step)

    def student(self, step: Step) -> Tensor:
        return step[View.STRONG].logits + self._bias()

    def _bias(self) -> Tensor:
        return self.config.debias * self.predicted.value.clamp_min(1e-12).log()
