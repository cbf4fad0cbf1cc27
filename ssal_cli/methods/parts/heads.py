"""Heads that serve training only."""

from torch import Tensor, nn
from torch.nn import functional as F


def two_layers(width: int, hidden: int, outputs: int, dropout: float = 0) -> nn.Sequential:
    """Inputs are first scaled to entries near one, since a cosine head's features have unit length."""
    return nn.Sequential(
        nn.RMSNorm(width, eps=1e-12, elementwise_affine=False),
        nn.Linear(width, hidden),
        nn.ReLU(),
        nn.Dropout(dropout),
        nn.Linear(hidden, outputs),
    )


class Projection(nn.Module):
    """Features to unit vectors, for comparing images with each other."""

    def __init__(self, width: int, outputs: int) -> None:
        super().__init__()
        self.layers = two_layers(width, width, outputs)

    def forward(self, features: Tensor) -> Tensor:
        return F.normalize(self.layers(features))


def reverse_gradient(features: Tensor, strength: Tensor | float) -> Tensor:
    """The identity, whose gradient is multiplied by minus `strength`."""
    return features.detach() - strength * (features - features.detach())
