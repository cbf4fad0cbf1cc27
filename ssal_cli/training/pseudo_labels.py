"""The pseudo-labels of a run's last steps."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from ssal_cli.methods.parts.state import Queue

KEPT = 8192


@dataclass(frozen=True)
class PseudoLabels:
    """One entry for each time an unlabelled image was drawn. Empty for a method that makes none."""

    rows: np.ndarray
    """Of the pool."""
    labels: np.ndarray
    """The task's class numbers."""
    weights: np.ndarray
    """From 0 (masked) to 1."""

    @property
    def used(self) -> float | None:
        """The share of unlabelled images that counted."""
        return float(self.weights.mean()) if len(self.weights) else None


class RecentPseudoLabels(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.rows_and_labels, self.weights = Queue(KEPT, 2, dtype=torch.int64), Queue(KEPT)

    def push(self, rows: Tensor, labels: Tensor, weights: Tensor) -> None:
        self.rows_and_labels.push(torch.stack([rows, labels], 1))
        self.weights.push(weights)

    def read(self) -> PseudoLabels:
        """This waits for the device."""
        count = int(self.weights.pushed)
        rows, labels = self.rows_and_labels.rows[:count].cpu().numpy().T.copy()
        return PseudoLabels(rows, labels, self.weights.rows[:count].cpu().numpy().copy())
