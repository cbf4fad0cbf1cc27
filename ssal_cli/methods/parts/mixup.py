"""MixUp as MixMatch uses it (Zhang et al., 2018; Berthelot et al., 2019)."""

import torch
from torch import Tensor


def draw_mix(count: int, alpha: float, device: torch.device) -> tuple[Tensor, Tensor]:
    """Each row's partner and its own share: the larger side of a Beta(alpha, alpha) draw."""
    partners = torch.rand(count, device=device).argsort()
    concentration = torch.full((count,), alpha, device=device)
    if device.type == "meta":  # It has no sampler for this distribution, and no values either.
        return partners, concentration
    shares = torch.distributions.Beta(concentration, concentration, validate_args=False).sample()
    return partners, torch.maximum(shares, 1 - shares)


def mix(inputs: Tensor, targets: Tensor, alpha: float) -> tuple[Tensor, Tensor]:
    """Blend each row with a random one. It stays nearer to itself, so it keeps its kind of loss."""
    partners, shares = draw_mix(len(inputs), alpha, inputs.device)

    def blend(rows: Tensor) -> Tensor:
        return torch.lerp(rows.index_select(0, partners), rows, shares.view(-1, *[1] * (rows.ndim - 1)))

    return blend(inputs), blend(targets)
