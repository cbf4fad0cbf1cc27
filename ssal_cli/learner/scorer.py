"""Logits from embeddings."""

from torch import Tensor

from ssal_cli.learner.tensors import TensorModule


class Scorer(TensorModule):
    """A linear map."""

    weight: Tensor
    bias: Tensor

    def forward(self, embeddings: Tensor) -> Tensor:
        return embeddings @ self.weight.T + self.bias
