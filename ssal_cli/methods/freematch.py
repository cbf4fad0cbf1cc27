import torch
from pydantic import Field
from torch import Tensor

from ssal_cli.common.settings import Weight
from ssal_cli.data.batch import Task, View
from ssal_cli.methods.base import Losses, Step
from ssal_cli.methods.guessing import ALIGNED, WeakStrong
from ssal_cli.methods.parts.losses import histogram, normalize
from ssal_cli.methods.parts.state import Average


def _ratio(probabilities: Tensor, counts: Tensor) -> Tensor:
    """A class that nobody predicts counts as zero. The floor keeps a fading average from overflowing."""
    return normalize(probabilities * (counts > 0) / counts.clamp_min(1e-12))


class FreeMatch(WeakStrong):
    """FreeMatch (Wang et al., 2023): thresholds that follow the model's confidence, overall and by class.

    The fairness term has the sign of the authors' code, which makes it negative.
    """

    class Config(WeakStrong.Config):
        fairness: Weight = Field(0.001, description="Weight of the fairness term")

    presets = {"fast": ALIGNED | {"network.confidence": 0.5}}

    def __init__(self, config: Config, task: Task, width: int) -> None:
        super().__init__(config, task, width)
        self.confidence = Average(torch.tensor(1 / task.classes))
        self.class_probability = Average(torch.full((task.classes,), 1 / task.classes))
        self.class_share = Average(torch.full((task.classes,), 1 / task.classes))

    def weigh(self, guess: Tensor, step: Step) -> Tensor:
        momentum = self.momentum(step)
        confidence, labels = guess.max(1)
        self.confidence.update(confidence.mean(), momentum)
        self.class_probability.update(guess.mean(0), momentum)
        self.class_share.update(
            normalize(histogram(labels, guess.shape[1], torch.ones_like(confidence))), momentum
        )
        thresholds = self.thresholds()
        step.log["threshold"] = thresholds.mean()
        return confidence >= thresholds[labels]

    def thresholds(self) -> Tensor:
        by_class = self.class_probability.value
        return self.confidence.value * by_class / by_class.max()

    def extra_losses(self, guess: Tensor, weights: Tensor, step: Step) -> Losses:
        strong = step[View.STRONG].logits.softmax(1)
        expected = _ratio(self.class_probability.value, self.class_share.value)
        seen = _ratio(
            (weights[:, None] * strong).sum(0), histogram(strong.argmax(1), guess.shape[1], weights)
        )
        fairness = (expected * (seen + 1e-12).log()).sum() * weights.amax()
        return {"fairness": self.config.fairness * fairness}
