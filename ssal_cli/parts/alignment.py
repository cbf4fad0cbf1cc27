"""Distribution alignment (Berthelot et al., 2020)."""

import torch
from torch import Tensor, nn

from ssal_cli.parts.losses import histogram, normalize
from ssal_cli.parts.state import Average, Queue

POOL_ROUNDS = 20
DOMINANT = 0.4


def _correction(predicted: Tensor, wanted: Tensor | float) -> Tensor:
    return (wanted + 1e-6) / (predicted + 1e-6)


def predicted_shares(probabilities: Tensor) -> Tensor:
    count, classes = probabilities.shape
    return histogram(probabilities.argmax(1), classes, probabilities.new_full((count,), 1 / count))


def evenness(shares: Tensor) -> Tensor:
    """1 for equal shares, and 0 once the largest is DOMINANT of the way from its equal share to everything.

    Few labels skew the predictions a little, which alignment mends. One class far ahead is the pool's own.
    """
    equal = 1 / len(shares)
    return (1 - (shares.max() - equal) / (DOMINANT * (1 - equal))).clamp(0, 1)


class Alignment(nn.Module):
    """Rescales predictions so that, on average, they follow a class prior."""

    def __init__(self, classes: int, strength: float = 1, window: int = 0, adaptive: bool = False) -> None:
        """With a window, that many batches are averaged evenly, in place of a moving average."""
        super().__init__()
        self.predicted = Average(torch.full((classes,), 1 / classes), first_sets=True)
        self.window = Queue(window, classes) if window else None
        self.shares = Average(torch.zeros(classes), first_sets=True) if adaptive else None
        self.strength = strength

    def forward(self, probabilities: Tensor, momentum: float, prior: Tensor | None = None) -> Tensor:
        """The prior is uniform unless given."""
        predicted = self.predicted.update(probabilities.mean(0), 0 if self.window else momentum)
        if self.window:
            self.window.push(predicted[None])
            predicted = normalize(self.window.rows.sum(0))
        wanted = 1 / len(predicted) if prior is None else prior
        even = evenness(self.shares.update(predicted_shares(probabilities), momentum)) if self.shares else 1
        return normalize(probabilities * _correction(predicted, wanted) ** (self.strength * even))


def class_factors(probabilities: Tensor, strength: Tensor | float) -> Tensor:
    """What to multiply a whole pool's probabilities by, so that classes get equal shares (Sinkhorn).

    A strength below 1 goes that part of the way from the predicted shares, in logarithms.
    """
    wanted = normalize(probabilities.mean(0) ** (1 - strength))
    factors = torch.ones_like(wanted)
    for _ in range(POOL_ROUNDS):
        totals = (probabilities @ factors).clamp_min(1e-20)
        shares = factors * (totals.reciprocal() @ probabilities) / len(probabilities)
        # The cap stops a class that nothing predicts from growing without bound.
        factors = (factors * _correction(shares, wanted)).clamp(1e-6, 1e6)
    return factors
