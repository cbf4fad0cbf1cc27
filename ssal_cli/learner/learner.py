"""From answers to a head, with everything that the answers do not change prepared once."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from ssal_cli.geometry.cover import gaussian, greedy_cover
from ssal_cli.geometry.graph import Remember, forget
from ssal_cli.geometry.spread import sample_rows
from ssal_cli.learner.embedding import prepare
from ssal_cli.learner.head import QuickHead
from ssal_cli.learner.hints import Hints
from ssal_cli.learner.novelty import PROTOTYPES, Novelty
from ssal_cli.learner.scorer import Scorer
from ssal_cli.learner.tensors import in_blocks


@dataclass(frozen=True)
class Fitted:
    """A head, and what it gives for each image of the pool."""

    head: QuickHead
    embeddings: Tensor
    """The learner's own tensor, the same in every fit: do not change it."""
    logits: Tensor
    novelty: Tensor
    weight: Tensor
    bias: Tensor
    """`embeddings @ weight.T + bias` is close to the logits."""


class Learner:
    """Fits heads for one pool. It takes over `features`, the raw frozen ones, and overwrites them."""

    @torch.no_grad()
    def __init__(self, features: Tensor, remember: Remember = forget) -> None:
        self._embedder, self.embeddings = prepare(features, remember)

    @torch.no_grad()
    def embed(self, features: Tensor) -> Tensor:
        """The embeddings of images outside the pool."""
        return self._embedder(features.to(self.embeddings.device))

    def spread(self, rows: Tensor, values: Tensor) -> Tensor:
        """A number for every image, from those that some rows have."""
        points, mean = self.embeddings[rows], values.mean()
        gram = points.T @ points + 0.3 * torch.eye(points.shape[1], device=points.device)
        return self.embeddings @ torch.linalg.solve(gram, points.T @ (values - mean)) + mean

    def rows_to_name(self, count: int) -> Tensor:
        """The rows that are most worth showing to a text-image encoder: at most `count`, best first."""
        rows = torch.arange(len(self.embeddings), device=self.embeddings.device)
        rows = sample_rows(rows, min(len(rows), 8192), np.random.default_rng(0))
        points = self.embeddings[rows]
        return rows[greedy_cover(points, points[:0], gaussian(0.6), min(count, len(rows)))[0]]

    @torch.no_grad()
    def fit(
        self,
        rows: Tensor,
        targets: Tensor,
        classes: int,
        none_of_these: int | None = None,
        hints: Hints | None = None,
    ) -> Fitted:
        """Learn from the `targets`, each below `classes`, of the labelled `rows`."""
        embeddings = self.embeddings
        rows, targets = rows.to(embeddings.device), targets.to(embeddings.device)
        wanted = F.one_hot(targets, classes).to(embeddings)
        if hints is not None:
            rows = torch.cat([rows, hints.rows.to(rows.device)])
            wanted = torch.cat([wanted, hints.logits.to(embeddings).softmax(1)])
        points = embeddings[rows]
        gram = points.T @ points + 0.2 * torch.eye(points.shape[1], device=points.device)
        weight = 8 * torch.linalg.solve(gram, points.T @ wanted).T
        scorer = Scorer(weight=weight, bias=weight.new_zeros(classes))
        novelty = Novelty.fit(embeddings, rows, wanted.argmax(1))
        return Fitted(
            QuickHead(self._embedder, scorer, novelty),
            embeddings,
            in_blocks(scorer, embeddings, classes),
            in_blocks(novelty, embeddings, PROTOTYPES),
            scorer.weight,
            scorer.bias,
        )
