"""What a fit leaves behind: a small module that classifies the features of any image."""

from collections.abc import Mapping
from typing import NamedTuple, Self

from torch import Tensor, nn

from ssal_cli.learner.embedding import Embedder
from ssal_cli.learner.novelty import Novelty
from ssal_cli.learner.scorer import Scorer


class HeadOutput(NamedTuple):
    embeddings: Tensor
    logits: Tensor
    """Their softmax is the chance of each class, if the image is of one of them."""
    novelty: Tensor
    """The chance that the image is of no labelled class."""


class QuickHead(nn.Module):
    """From raw frozen features to a prediction. Its size does not grow with the pool."""

    def __init__(self, embedder: Embedder, scorer: Scorer, novelty: Novelty) -> None:
        super().__init__()
        self.embedder, self.scorer, self.novelty = embedder, scorer, novelty

    @classmethod
    def from_tensors(cls, tensors: Mapping[str, Tensor]) -> Self:
        """The head whose `state_dict` this is."""
        return cls(
            Embedder.from_tensors(tensors, "embedder."),
            Scorer.from_tensors(tensors, "scorer."),
            Novelty.from_tensors(tensors, "novelty."),
        )

    def forward(self, features: Tensor) -> HeadOutput:
        embeddings = self.embedder(features)
        return HeadOutput(embeddings, self.scorer(embeddings), self.novelty(embeddings))
