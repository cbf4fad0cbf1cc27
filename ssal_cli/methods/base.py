"""What a method is, and what it is given."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, Protocol

import numpy as np
from torch import Tensor, nn
from torch.nn import functional as F

from ssal_cli.classifier.network import Network, Output
from ssal_cli.common.settings import Settings
from ssal_cli.data.batch import Minibatch, Task, Use, View

Losses = dict[str, Tensor]
"""Single numbers by name, each already weighted. Every step of a stage gives the same names."""
Views = Mapping[View, Use]
MEMORY = 20
"""A running average looks back over at most this fraction (1 / MEMORY) of the run."""


def momentum_for(steps: int, published: float) -> float:
    """Published momenta suit runs of a million steps; in a short one they would never leave their start."""
    return min(published, max(0.5, 1 - MEMORY / steps))


@dataclass
class Step:
    """One batch, encoded. `step[view]` is that view's features and logits."""

    batch: Minibatch
    """The whole batch, on every rank and whatever the micro-batches."""
    outputs: dict[View, Output]
    network: Callable[[Tensor], Output]
    """A further pass with gradient, which leaves batch norm's running statistics alone."""
    exact_network: Callable[[Tensor], Output]
    """The same in float32, for differences that half precision would round away."""
    teacher: Callable[[Tensor], Output]
    """The moving average of the network, without gradient. Needs `needs_teacher`."""
    progress: Tensor
    """From 0 to 1. A tensor, so that a step can be replayed as a CUDA graph."""
    steps: int
    """The length of this stage."""
    pseudo_labels: tuple[Tensor, Tensor] | None = None
    """Set by the method: each unlabelled image's label, and the weight from 0 to 1 that it was used with."""
    log: dict[str, Tensor] = field(default_factory=dict)
    """Single numbers for the round's record."""

    def __getitem__(self, view: View) -> Output:
        return self.outputs[view]

    def momentum(self, published: float) -> float:
        """That of a running average, lowered if the stage is too short for it."""
        return momentum_for(self.steps, published)

    def ramp(self, share: float) -> Tensor | float:
        """Rises from 0 to 1 over this share of the run."""
        return (self.progress / share).clamp(max=1) if share else 1.0

    def labeled_loss(self) -> Tensor:
        """Cross-entropy on the labelled batch's weak view."""
        return F.cross_entropy(self[View.LABELED].logits, self.batch.targets)


class Predictor(Protocol):
    """The network between two runs of the loop, in evaluation mode and without gradient."""

    network: Network

    def pool(self) -> Output:
        """Every pool image, not augmented."""

    def plain(self, rows: np.ndarray) -> Output:
        """Those rows of the pool, not augmented."""

    def labeled(self, view: View, visit: int) -> Output:
        """Every labelled image, under the augmentation of that visit."""

    def neighbours(self, features: Tensor, k: int) -> Tensor:
        """Each pool image's nearest rows: in selection's cached graph if the backbone is frozen."""


class Method(nn.Module):
    """Turns a step into named, weighted losses, which the loop sums.

    Extra heads are submodules and running state is buffers, changed in place, so optimising, moving
    and resuming need no code here. A step must not branch on a tensor's value: multiply by a mask.
    """

    class Config(Settings):
        """Defaults are the paper's."""

    views: Views = {View.LABELED: Use.TRAINED}
    """The views that a step needs, and how much of each. Only these are augmented and encoded."""
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {}
    """Settings that differ under a preset. `auto` and `accurate` take those of `fast`."""
    needs_teacher = False
    """Whether the loop keeps a moving average of the network for `step.teacher`."""
    generations = 1
    """Above 1, that many fresh networks are trained in turn, with `relabel` in between."""
    feature_variant: ClassVar[str | None] = None
    """How the method departs from its paper on cached features."""

    def __init__(self, config: Any, task: Task, width: int) -> None:
        """`config` is this class's `Config`, and `width` the length of a feature vector.

        It runs on the CPU, and more than once in a run. The loop moves the method to its device.
        """
        super().__init__()
        self.config = config

    def forward(self, step: Step) -> Losses:
        """The step's losses, in float32. It may also set `step.pseudo_labels` and add to `step.log`."""
        raise NotImplementedError

    def begin(self, phase: int) -> None:
        """Called before `views` is read for a run of the loop, also on resuming. Phases count from 0."""

    def prepare(self, predictor: Predictor) -> None:
        """Called before each run of the loop, with the network that it starts from."""

    def relabel(self, predictor: Predictor, generation: int) -> Tensor | None:
        """Called with the network that precedes `generation`. May return how often to draw each image."""
        return None
