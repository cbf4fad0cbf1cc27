"""What a model says about some images. It is copied beside exported models, so it needs only NumPy."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np


def softmax(logits: np.ndarray) -> np.ndarray:
    odds = np.exp(logits - logits.max(1, keepdims=True))
    return odds / odds.sum(1, keepdims=True)


@dataclass(frozen=True)
class Prediction:
    """Every array has a row for each image."""

    classes: list[str]
    logits: np.ndarray
    novelty: np.ndarray
    """The chance that the image is of none of the classes."""

    @classmethod
    def by_class(cls, outputs: Sequence[str], logits: np.ndarray, novelty: np.ndarray) -> "Prediction":
        """A model from before a merge has several outputs for one class, of which the best one counts."""
        classes = list(dict.fromkeys(outputs))
        if len(classes) < len(outputs):
            logits = np.stack([logits[:, np.array(outputs) == name].max(1) for name in classes], 1)
        return cls(classes, logits, novelty)

    @cached_property
    def probabilities(self) -> np.ndarray:
        """Of each class, if the image is of one of them."""
        return softmax(self.logits)

    @cached_property
    def confidence(self) -> np.ndarray:
        """The chance that the label is right."""
        return self.probabilities.max(1) * (1 - self.novelty)

    @cached_property
    def labels(self) -> list[str]:
        return [self.classes[column] for column in self.logits.argmax(1).tolist()]

    @property
    def runners_up(self) -> list[str]:
        """The second likeliest classes."""
        others = self.logits.copy()
        others[np.arange(len(others)), others.argmax(1)] = -np.inf
        return [self.classes[column] for column in others.argmax(1).tolist()]
