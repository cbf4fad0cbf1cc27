"""The chance that an image is of no labelled class."""

from typing import Self

import torch
from torch import Tensor
from torch.nn import functional as F

from ssal_cli.learner.tensors import TensorModule

PROTOTYPES = 512


class Novelty(TensorModule):
    """Rises from 0 to 1 as an image's cosine to the nearest labelled one falls."""

    prototypes: Tensor
    threshold: Tensor

    @classmethod
    def fit(cls, embeddings: Tensor, rows: Tensor, targets: Tensor) -> Self:
        """From the pool's embeddings, of which `rows` are labelled with `targets`."""
        prototypes = F.normalize(embeddings[rows[:: len(rows) // PROTOTYPES + 1]])
        return cls(prototypes=prototypes, threshold=embeddings.new_tensor(0.2))

    def forward(self, embeddings: Tensor) -> Tensor:
        nearest = (F.normalize(embeddings) @ self.prototypes.T).amax(1)
        return torch.sigmoid(15 * (self.threshold - nearest))
