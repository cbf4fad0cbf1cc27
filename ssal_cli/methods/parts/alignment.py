"""Distribution alignment (Berthelot et al., 2020), and stricter forms of it."""

import torch
from torch import Tensor, nn

from ssal_cli.methods.parts.losses import normalize
from ssal_cli.methods.parts.state import Average, Queue

POOL_ROUNDS = 20
GAIN, FULL_BATCH = 0.05, 512
"""A smaller batch says less about the shares, so it steers more gently."""
LARGEST_OFFSET = 7
"""A class that nothing predicts would otherwise grow without bound."""


def _correction(predicted: Tensor, wanted: Tensor | float) -> Tensor:
    return (wanted + 1e-6) / (predicted + 1e-6)


class Alignment(nn.Module):
    """Rescales predictions so that, on average, they follow a class prior."""

    def __init__(self, classes: int, strength: float = 1, window: int = 0) -> None:
        """With a window, that many batches are averaged evenly, in place of a moving average."""
        super().__init__()
        self.predicted = Average(torch.full((classes,), 1 / classes), first_sets=True)
        self.window = Queue(window, classes) if window else None
        self.strength = strength

    def forward(self, probabilities: Tensor, momentum: float, prior: Tensor | None = None) -> Tensor:
        """The prior is uniform unless given."""
        predicted = self.predicted.update(probabilities.mean(0), 0 if self.window else momentum)
        if self.window:
            self.window.push(predicted[None])
            predicted = normalize(self.window.rows.sum(0))
        wanted = 1 / len(predicted) if prior is None else prior
        return normalize(probabilities * _correction(predicted, wanted) ** self.strength)


class Steering(nn.Module):
    """Moves each class's logit until the pseudo-labels themselves follow the prior. Our own design.

    Rescaling by the mean prediction goes only part of the way, and a small class still eats into a large one.
    """

    offsets: Tensor

    def __init__(self, classes: int, strength: float = 1) -> None:
        super().__init__()
        self.register_buffer("offsets", torch.zeros(classes))
        self.strength = strength

    @torch.no_grad()
    def forward(self, probabilities: Tensor, prior: Tensor) -> Tensor:
        aligned = normalize(probabilities * (self.strength * self.offsets).exp())
        # Nearly hard labels, which still move when an offset does.
        shares = normalize(normalize(probabilities * self.offsets.exp()).square().square()).mean(0)
        gain = GAIN * min(1, len(probabilities) / FULL_BATCH) ** 0.5
        self.offsets += (gain * (1 - _correction(prior, shares))).clamp(min=-2 * GAIN)
        self.offsets.clamp_(-LARGEST_OFFSET, LARGEST_OFFSET)
        return aligned


def class_factors(probabilities: Tensor, strength: float, prior: Tensor | float = 1) -> Tensor:
    """What to multiply a whole pool's probabilities by, so that classes get the prior's shares (Sinkhorn).

    A strength below 1 goes that part of the way from the predicted shares, in logarithms.
    """
    wanted = normalize(probabilities.mean(0) ** (1 - strength) * prior**strength)
    factors = torch.ones_like(wanted)
    for _ in range(POOL_ROUNDS):
        totals = (probabilities @ factors).clamp_min(1e-20)
        shares = factors * (totals.reciprocal() @ probabilities) / len(probabilities)
        # The cap stops a class that nothing predicts from growing without bound.
        factors = (factors * _correction(shares, wanted)).clamp(1e-6, 1e6)
    return factors
