import torch
from pydantic import Field
from torch import Tensor

from ssal_cli.common.settings import Positive
from ssal_cli.data.batch import Task, View
from ssal_cli.methods.base import Step
from ssal_cli.methods.guessing import ALIGNED, Aligned, WeakStrong
from ssal_cli.methods.parts.state import Average


class SoftMatch(WeakStrong):
    """SoftMatch (Chen et al., 2023): weights that fall off as a Gaussian below the mean confidence.

    The first batch sets the mean and the variance. The authors start the variance at 1, which keeps
    every weight high for thousands of steps. `aligned_labels` is ours.
    """

    class Config(WeakStrong.Config):
        da: Aligned = True
        steepness: Positive = Field(2, description="The Gaussian's deviation is the confidence's over this")
        aligned_labels: bool = Field(False, description="Alignment changes the label, not only its weight")

    presets = {"fast": ALIGNED | {"method.aligned_labels": True}}

    def __init__(self, config: Config, task: Task, width: int) -> None:
        super().__init__(config, task, width)
        self.mean = Average(torch.tensor(0.0), first_sets=True)
        self.variance = Average(torch.tensor(0.0), first_sets=True)

    def weigh(self, guess: Tensor, step: Step) -> Tensor:
        confidence, momentum = guess.amax(1), self.momentum(step)
        mean = self.mean.update(confidence.mean(), momentum)
        variance = self.variance.update(confidence.var(correction=min(1, len(guess) - 1)), momentum)
        step.log["threshold"] = mean.clone()  # From here on an image has full weight.
        shortfall = (mean - confidence).clamp_min(0) * self.config.steepness
        return torch.exp(-shortfall.square() / (2 * variance).clamp_min(1e-12))

    def target(self, guess: Tensor, step: Step) -> Tensor:
        return (guess if self.config.aligned_labels else step[View.WEAK].logits).argmax(1)
