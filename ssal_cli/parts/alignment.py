"""Distribution alignment (Berthelot et al., 2020)."""

import torch
from torch import Tensor, nn

from ssal_cli.parts.losses import normalize
from ssal_cli.parts.state import Average


class Alignment(nn.Module):
    """Rescales predictions so that, on average, they follow a class prior."""

    def __init__(self, classes: int, strength: float = 1) -> None:
        super().__init__()
        self.predicted = Average(torch.full((classes,), 1 / classes), first_sets=True)
        self.strength = strength

    def forward(self, probabilities: Tensor, momentum: float, prior: Tensor | None = None) -> Tensor:
        """The prior is uniform unless given."""
        predicted = self.predicted.update(probabilities.mean(0), momentum)
        wanted = 1 / len(predicted) if prior is None else prior
        return normalize(probabilities * ((wanted + 1e-6) / (predicted + 1e-6)) ** self.strength)
