"""From answers to a head, with everything that the answers do not change prepared once."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from ssal_cli.compute.devices import inner
from ssal_cli.geometry.cover import gaussian, greedy_cover
from ssal_cli.geometry.distances import blocks
from ssal_cli.geometry.graph import Remember, compute_afresh
from ssal_cli.geometry.spread import sample_rows
from ssal_cli.learner.calibration import calibrated_scale
from ssal_cli.learner.embedding import prepare
from ssal_cli.learner.head import QuickHead, Scorer, kernel
from ssal_cli.learner.hints import Hints, named_weights, trust
from ssal_cli.learner.mixture import Mixture
from ssal_cli.learner.novelty import LANDMARKS, novelty_from
from ssal_cli.learner.ridge import NOISE, Ridge, choose_prototypes, linear_weights, turns

SAMPLE, SAMPLE_PER_CLASS, LEAST_SAMPLE = 12_000, 120, 3000
"""Of the pool, for self-training and calibration."""
MOST_LABELS, MOST_MIXED_CLASSES, MOST_SAMPLE_SCORES = 20_000, 500, 2_000_000
PRODUCTS, LEAST_PROTOTYPES, MOST_PROTOTYPES = 1.2e10, 512, 1536
"""A pass over the pool may take this many multiplications, which limits the prototypes of a large one."""
FADE = 5.0
"""The labels a class at which what the pool says counts half as much as at the start."""
LEAN, MOST_LEAN = 12.0, 0.2


class Doubts(NamedTuple):
    """Labels that the other labels contradict, the most doubtful first."""

    rows: Tensor
    preferred: Tensor
    chance: Tensor
    """Of the preferred class."""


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
    doubts: Doubts


class Learner:
    """Fits heads for one pool. It takes over `features`, the raw frozen ones, and overwrites them."""

    @torch.no_grad()
    def __init__(self, features: Tensor, remember: Remember = compute_afresh) -> None:
        self._embedder, self._placed = prepare(features, remember)
        self.embeddings, self._remember = features, remember
        rows = torch.arange(len(features), device=features.device)
        self._sample = sample_rows(rows, min(len(rows), SAMPLE), np.random.default_rng(1))

    @torch.no_grad()
    def embed(self, features: Tensor) -> Tensor:
        """The embeddings of images outside the pool."""
        return self._embedder(features.to(self.embeddings.device)).embeddings

    def spread(self, rows: Tensor, values: Tensor) -> Tensor:
        """A number for every image, from those that some rows have."""
        weight = linear_weights(self.embeddings[rows], (values - values.mean())[:, None])
        return self.embeddings @ weight[0] + values.mean()

    def rows_to_name(self, count: int) -> Tensor:
        """The rows that are most worth showing to a text-image encoder: at most `count`, best first."""

        def cover() -> Tensor:
            rows = self._sample[:8192]
            points = self.embeddings[rows]
            return rows[greedy_cover(points, points[:0], gaussian(0.8), min(count, len(rows)))[0]]

        return self._remember(f"rows-to-name-{count}", cover)

    @torch.no_grad()
    def fit(
        self,
        rows: Tensor,
        targets: Tensor,
        classes: int,
        none_of_these: int | None = None,
        hints: Hints | None = None,
    ) -> Fitted:
        """Learn from the `targets`, each below `classes`, of the labelled `rows`.

        Only with `hints` may there be no labels. Their column for `none_of_these` is ignored.
        """
        embeddings, device = self.embeddings, self.embeddings.device
        head, doubts = self._head(
            *_at_most(rows.to(device), targets.to(device)), classes, none_of_these, hints
        )
        logits, novelty = embeddings.new_empty(len(embeddings), classes), torch.empty_like(embeddings[:, 0])
        for block in blocks(embeddings, len(head.novelty.prototypes) + LANDMARKS):
            _, logits[block], novelty[block] = head.classify(self._placed.only(block), inner)
        some = self._sample[:LEAST_SAMPLE]
        centre, mean = embeddings[some].mean(0), logits[some].mean(0)
        weight = linear_weights(embeddings[some] - centre, logits[some] - mean, noise=0.01)
        return Fitted(head, embeddings, logits, novelty, weight, mean - weight @ centre, doubts)

    def _head(
        self, rows: Tensor, targets: Tensor, classes: int, none_of_these: int | None, hints: Hints | None
    ) -> tuple[QuickHead, Doubts]:
        points, answers = self.embeddings[rows], F.one_hot(targets, classes).to(self.embeddings)
        counts, per_class = answers.sum(0), len(rows) / classes
        fade = FADE / (FADE + per_class)
        size = max(LEAST_SAMPLE, int(SAMPLE_PER_CLASS * classes * min(2 * fade, 1)))
        sample = self._sample[: min(size, MOST_SAMPLE_SCORES // classes + 1)]
        others = self.embeddings[sample]
        affordable = min(max(int(PRODUCTS / self.embeddings.numel()), LEAST_PROTOTYPES), MOST_PROTOTYPES)
        prototypes = choose_prototypes(points, targets, max(affordable, classes)) if len(rows) else others[:1]

        # The names speak first, and the ridge learns what they get wrong.
        ridge, weight = Ridge(points, prototypes), points.new_zeros(classes, points.shape[1])
        if hints is not None:
            weight = named_weights(self.embeddings, hints, none_of_these)
            weight *= (trusted := trust(ridge, inner(points, weight), answers))
            if per_class < FADE:  # Beside good names, one label is weak evidence about its surroundings.
                ridge = Ridge(points, prototypes, NOISE + trusted / (1 + 2 * per_class**2))
        unexplained = answers - inner(points, weight)
        kernel_weight, bias = ridge.weights(unexplained), fade * _lean(points, answers, others)

        # Then the pool has its say, but for its novel images.
        novelty = novelty_from(points, prototypes, others[:LANDMARKS], bool(counts.all()) or hints is None)
        cosines = inner(others, prototypes)
        known = 1 - novelty.given(others, cosines.amax(1), self._placed.strange[sample], inner)
        by_kernel = inner(kernel(cosines), kernel_weight)
        if mixed := fade if classes <= MOST_MIXED_CLASSES else 0.0:
            extra = self._mixture.fit(by_kernel + inner(others, weight, bias), known, points, targets)
            weight, bias = weight + mixed * extra[0], bias + mixed * extra[1]

        judged = counts[targets] > 1  # A class's only label says nothing when it is left out.
        left_out = ridge.left_out(unexplained) + inner(points, weight, bias)
        left_out = (self._placed.support[rows, None] * left_out)[judged]
        scores = by_kernel + inner(others, weight, bias)
        scale = calibrated_scale(scores, known, torch.isin(sample, rows), mixed, left_out, targets[judged])
        scorer = Scorer(
            weight=scale * weight,
            kernel_weight=scale * kernel_weight,
            bias=scale * bias,
            grab_bag=bias.new_tensor([each == none_of_these for each in range(classes)]),
        )
        doubts = _doubts(rows[judged], targets[judged], scale * left_out)
        return QuickHead(self._embedder, scorer, novelty), doubts

    @cached_property
    def _mixture(self) -> Mixture:
        return Mixture(self.embeddings[self._sample])


def _at_most(rows: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
    """Past `MOST_LABELS`, the largest classes give up labels at random."""
    if len(rows) <= MOST_LABELS:
        return rows, targets
    shuffled = sample_rows(torch.arange(len(rows), device=rows.device), len(rows), np.random.default_rng(0))
    kept = shuffled[turns(targets[shuffled])[:MOST_LABELS]]
    return rows[kept], targets[kept]


def _lean(points: Tensor, answers: Tensor, sample: Tensor) -> Tensor:
    """A lead for a class that fills most of the pool, however few of the labels it has.

    Centring spreads such a class in all directions, but leaves the mean embedding pointing at it.
    """
    towards = (points @ sample.mean(0)) @ answers / answers.sum(0).clamp(min=1)
    return MOST_LEAN * (LEAN / MOST_LEAN * towards).tanh()


def _doubts(rows: Tensor, targets: Tensor, logits: Tensor) -> Doubts:
    chance, preferred = logits.softmax(1).max(1)
    order = chance.argsort(descending=True, stable=True)
    order = order[((preferred != targets) & (chance > 0.5))[order]]
    return Doubts(rows[order], preferred[order], chance[order])
