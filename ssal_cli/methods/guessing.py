"""The families of methods that guess their targets during the step."""

from typing import Annotated, Any

from pydantic import Field
from torch import Tensor

from ssal_cli.common.settings import Fraction, Positive, Rate, Weight
from ssal_cli.data.batch import Task, Use, View
from ssal_cli.methods.base import Losses, Method, Predictor, Step
from ssal_cli.methods.parts.alignment import Alignment, Steering
from ssal_cli.methods.parts.losses import sharpen, squared_error, weighted_cross_entropy
from ssal_cli.methods.parts.prior import Prior

# Named, so that a method can change a default and keep the range and the description.
UnlabeledWeight = Annotated[Weight, Field(description="Of the unlabelled loss")]
Ramp = Annotated[Fraction, Field(description="Share of the run over which the unlabelled loss rises")]
Aligned = Annotated[bool, Field(description="Distribution alignment")]
Strength = Annotated[Fraction, Field(description="1 aligns fully; less keeps more of the predicted shares")]
Adaptive = Annotated[bool, Field(description="Align to class shares estimated from the pool; ours")]
Window = Annotated[int, Field(ge=0, description="Batches that alignment averages; 0 uses the momentum")]
Threshold = Annotated[Fraction, Field(description="Confidence from which a pseudo-label is used")]
Temperature = Annotated[Positive, Field(description="Targets are sharpened by it; 1 leaves them as they are")]
Softness = Annotated[Positive | None, Field(description="Sharpen soft targets by it; none is hard labels")]
Summed = Annotated[bool, Field(description="Sum squared errors over the classes, in place of their mean")]

ALIGNED: dict[str, Any] = {"method.da": True, "method.da_adaptive": True}
LOW_THRESHOLD: dict[str, Any] = {"method.threshold": 0.5}
"""A soft head with a low threshold learns more in a short run than a sharp head with a high one."""
DROPOUT_WEAK = "The second weak view is the first with feature dropout."
DROPOUT_STRONG = (
    "The two strong views differ only by feature dropout, unless features.strong_views is above 1."
)


class Guessing(Method):
    """One view of an unlabelled image gives a guess, optionally aligned, and another view learns it."""

    class Config(Method.Config):
        weight: UnlabeledWeight = 1
        ramp: Ramp = 0
        da: Aligned = False
        da_strength: Strength = 1
        da_adaptive: Adaptive = False
        da_window: Window = 0
        momentum: Rate = Field(0.999, description="Of running averages; lowered in short runs")

    teacher_view, student_view = View.WEAK, View.STRONG
    more_views: dict[View, Use] = {}
    """Added to those two and the labelled view, or replacing their use."""

    def __init__(self, config: Any, task: Task, width: int) -> None:
        super().__init__(config, task, width)
        self.views = {
            View.LABELED: Use.TRAINED,
            self.teacher_view: Use.TARGET,
            self.student_view: Use.TRAINED,
        } | self.more_views
        self.pool_prior = Prior(task) if config.da and config.da_adaptive else None
        self.alignment: Alignment | Steering | None = None
        if self.pool_prior:
            self.alignment = Steering(task.classes, config.da_strength)
        elif config.da:
            self.alignment = Alignment(task.classes, config.da_strength, config.da_window)

    def prepare(self, predictor: Predictor) -> None:
        if self.pool_prior:
            self.pool_prior.estimate(predictor.plain)

    def guess(self, step: Step) -> Tensor:
        """Class probabilities of the unlabelled images."""
        return self.align(step[self.teacher_view].probabilities, step)

    def align(self, guess: Tensor, step: Step, prior: Tensor | None = None) -> Tensor:
        """With `da`, rescale towards `prior`: by default the pool's estimated class shares, or equal ones."""
        if prior is None and self.pool_prior:
            prior = self.pool_prior.shares
        if isinstance(self.alignment, Steering):
            return self.alignment(guess, prior)
        return self.alignment(guess, self.momentum(step), prior) if self.alignment else guess

    def momentum(self, step: Step) -> float:
        return step.momentum(self.config.momentum)

    def unlabeled_weight(self, step: Step) -> Tensor | float:
        """Of the unlabelled loss at this step, with its ramp."""
        return self.config.weight * step.ramp(self.config.ramp)


class WeakStrong(Guessing):
    """Pseudo-labels from the weak view train the strong view. A subclass says how far each is trusted."""

    presets = {"fast": ALIGNED}

    def weigh(self, guess: Tensor, step: Step) -> Tensor:
        """How far each image's guess is trusted, from 0 to 1. `guess` holds the aligned probabilities."""
        raise NotImplementedError

    def target(self, guess: Tensor, step: Step) -> Tensor:
        """Classes, or probabilities."""
        return guess.argmax(1)

    def student(self, step: Step) -> Tensor:
        """The logits that learn the target."""
        return step[self.student_view].logits

    def extra_losses(self, guess: Tensor, weights: Tensor, step: Step) -> Losses:
        """Further terms. One named `labeled` or `unlabeled` replaces the usual one."""
        return {}

    def forward(self, step: Step) -> Losses:
        return self.learn(self.guess(step), step)

    def learn(self, guess: Tensor, step: Step) -> Losses:
        """All losses from a guess, for a subclass whose `forward` makes its own."""
        weights, target = self.weigh(guess, step).float(), self.target(guess, step)
        step.pseudo_labels = target if target.ndim == 1 else target.argmax(1), weights
        unlabeled = self.unlabeled_weight(step) * weighted_cross_entropy(self.student(step), target, weights)
        return {"labeled": step.labeled_loss(), "unlabeled": unlabeled} | self.extra_losses(
            guess, weights, step
        )


class Thresholded(WeakStrong):
    """A pseudo-label counts in full from a fixed confidence, and not at all below it."""

    class Config(WeakStrong.Config):
        threshold: Threshold = 0.95
        temperature: Softness = None

    presets = {"fast": ALIGNED | LOW_THRESHOLD}

    def weigh(self, guess: Tensor, step: Step) -> Tensor:
        step.log["threshold"] = guess.new_full((), self.config.threshold)
        return guess.amax(1) >= self.config.threshold

    def target(self, guess: Tensor, step: Step) -> Tensor:
        return sharpen(guess, self.config.temperature) if self.config.temperature else guess.argmax(1)


class Consistency(Guessing):
    """A second weak view should give the guessed probabilities, in squared error."""

    class Config(Guessing.Config):
        ramp: Ramp = 0.4
        temperature: Temperature = 1
        summed: Summed = False

    student_view = View.WEAK2
    feature_variant = DROPOUT_WEAK
    # Summed, the loss has the same size for any number of classes.
    presets = {"fast": ALIGNED | {"method.summed": True, "method.weight": 1, "method.ramp": 0.1}}

    def errors(self, logits: Tensor, guess: Tensor) -> Tensor:
        """One for each image."""
        return squared_error(logits, sharpen(guess, self.config.temperature), self.config.summed)

    def forward(self, step: Step) -> Losses:
        errors = self.errors(step[self.student_view].logits, self.guess(step))
        return {"labeled": step.labeled_loss(), "unlabeled": self.unlabeled_weight(step) * errors.mean()}
