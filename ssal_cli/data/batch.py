"""What the data side hands to the training side."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, IntEnum

from torch import Tensor


class View(Enum):
    """One augmentation of the labelled or the unlabelled batch. Each has its own random draws."""

    LABELED = "labeled.weak"
    LABELED_STRONG = "labeled.strong"
    WEAK = "unlabeled.weak"
    WEAK2 = "unlabeled.weak2"
    STRONG = "unlabeled.strong"
    STRONG2 = "unlabeled.strong2"
    PROBE = "labeled.probe"
    """Strong operations at uniform levels, from which CTAugment learns."""

    @property
    def labeled(self) -> bool:
        return self.value.startswith("labeled")

    @property
    def strong(self) -> bool:
        return "strong" in self.value


class Use(IntEnum):
    """How much of a view a method needs. Where methods differ, the highest wins."""

    RAW = 0
    """Only its inputs."""
    TARGET = 1
    """Features and logits, without gradient."""
    TRAINED = 2


@dataclass
class Minibatch:
    """One step's labelled and unlabelled images, on the device."""

    inputs: Mapping[View, Tensor]
    """Images (n x 3 x side x side, 0 to 255) or standardised frozen features (n x width)."""
    labeled: Tensor
    """Positions in the list of labelled images. One may occur twice."""
    visits: Tensor
    """How often each of those was drawn before."""
    targets: Tensor
    unlabeled: Tensor
    """Rows of the pool. One may occur twice."""
    probe: Tensor | None = None
    """What made the probe view: for each image and slot, the operation's index and its level."""


@dataclass(frozen=True)
class Task:
    """What is to be learnt. It holds no label that the user has not given."""

    classes: int
    pool_size: int
    labeled_rows: Tensor
    """Labelled images stay in the pool, at these rows."""
    targets: Tensor
