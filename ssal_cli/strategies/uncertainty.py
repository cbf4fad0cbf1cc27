"""How unsure the model is of each image. Saturated probabilities keep their order: 1 - p is never formed."""

from collections.abc import Callable
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor

from ssal_cli.geometry.distances import blocks
from ssal_cli.strategies.base import Picks, Pool, Strategy

Measure = Callable[[Tensor], Tensor]


def runners_up(logits: Tensor) -> Tensor:
    """The probabilities, with 0 in the place of the predicted class."""
    return logits.softmax(1).scatter_(1, logits.argmax(1, keepdim=True), 0)


def least_confidence(logits: Tensor) -> Tensor:
    return runners_up(logits).sum(1)


def margin(logits: Tensor) -> Tensor:
    others = runners_up(logits)
    return others.sum(1) + others.amax(1)


def entropy(logits: Tensor) -> Tensor:
    logs = logits.log_softmax(1)
    return -torch.linalg.vecdot(logs.exp(), logs)


MEASURES: dict[str, Measure] = {"margin": margin, "entropy": entropy, "least-confidence": least_confidence}


def uncertainty(pool: Pool, rows: Tensor, measure: Measure, temperature: float = 1) -> Tensor:
    _, logits = pool.model()
    scores = torch.empty_like(rows, dtype=torch.float64)
    for block in blocks(rows, 4 * logits.shape[1]):
        scores[block] = measure(logits[rows[block]].double().div_(temperature))
    return scores


class Uncertainty(Strategy):
    """Takes the images that score highest on one measure."""

    needs_model = True
    measure: ClassVar[str]

    def select(self, pool: Pool, budget: int, rng: np.random.Generator) -> Picks:
        rows = pool.candidates
        return Picks.highest(rows, uncertainty(pool, rows, MEASURES[self.measure]), budget)
