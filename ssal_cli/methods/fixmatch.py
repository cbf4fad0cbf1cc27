from typing import Any, Literal

from pydantic import Field
from torch import Tensor

from ssal_cli.batch import Task, Use, View
from ssal_cli.methods.base import Losses, Method, Step
from ssal_cli.parts.alignment import Alignment
from ssal_cli.parts.losses import sharpen, weighted_cross_entropy
from ssal_cli.settings import Fraction, Positive, Rate, Weight


class WeakStrong(Method):
    """Pseudo-labels from the weak view train the strong view. A subclass says how far each is trusted."""

    class Config(Method.Config):
        weight: Weight = Field(1, description="Of the unlabelled loss")
        da: bool = Field(False, description="Distribution alignment")
        da_strength: Fraction = Field(
            1, description="1 aligns to a uniform prior; less keeps more of the pool's"
        )
        momentum: Rate = Field(0.999, description="Of running averages; lowered in short runs")

    teacher_view, student_view = View.WEAK, View.STRONG

    def __init__(self, config: Any, task: Task, width: int) -> None:
        super().__init__(config, task, width)
        self.views = {
            View.LABELED: Use.TRAINED,
            self.teacher_view: Use.TARGET,
            self.student_view: Use.TRAINED,
        }
        self.alignment = Alignment(task.classes, config.da_strength) if config.da else None

    def guess(self, step: Step) -> Tensor:
        """Class probabilities of the unlabelled images."""
        guess = step[self.teacher_view].probabilities
        return self.alignment(guess, step.momentum(self.config.momentum)) if self.alignment else guess

    def weigh(self, guess: Tensor, step: Step) -> Tensor:
        """From 0 to 1 for each image."""
        raise NotImplementedError

    def target(self, guess: Tensor) -> Tensor:
        return guess.argmax(1)

    def extra_losses(self, guess: Tensor, weights: Tensor, step: Step) -> Losses:
        return {}

    def forward(self, step: Step) -> Losses:
        guess = self.guess(step)
        weights = self.weigh(guess, step).float()
        step.pseudo_labels = guess.argmax(1), weights
        unlabeled = weighted_cross_entropy(step[self.student_view].logits, self.target(guess), weights)
        losses = {"labeled": step.labeled_loss(), "unlabeled": self.config.weight * unlabeled}
        return losses | self.extra_losses(guess, weights, step)


PAIRINGS = {
    "weak-strong": (View.WEAK, View.STRONG),
    "weak-weak": (View.WEAK, View.WEAK2),
    "strong-strong": (View.STRONG2, View.STRONG),
    "strong-weak": (View.STRONG, View.WEAK),
}


class FixMatch(WeakStrong):
    """FixMatch (Sohn et al., 2020): keep the pseudo-labels whose confidence passes a fixed threshold."""

    class Config(WeakStrong.Config):
        threshold: Fraction = 0.95
        temperature: Positive | None = Field(
            None, description="Sharpen soft targets by it; none is hard labels"
        )
        pairing: Literal["weak-strong", "weak-weak", "strong-strong", "strong-weak"] = Field(
            "weak-strong", description="The view that gives the pseudo-label, and the view that learns it"
        )

    def __init__(self, config: Config, task: Task, width: int) -> None:
        self.teacher_view, self.student_view = PAIRINGS[config.pairing]
        super().__init__(config, task, width)

    def weigh(self, guess: Tensor, step: Step) -> Tensor:
        return guess.amax(1) >= self.config.threshold

    def target(self, guess: Tensor) -> Tensor:
        return sharpen(guess, self.config.temperature) if self.config.temperature else guess.argmax(1)
