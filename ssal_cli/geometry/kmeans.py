"""k-means, and sums over groups of rows."""

from collections.abc import Iterator
from math import log

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from ssal_cli.common.progress import track
from ssal_cli.geometry.distances import Space, best_match, squared_norms
from ssal_cli.geometry.spread import draw, sample_rows

ITERATIONS = 30
SETTLED = 0.002
"""Stop when no more than this share of the points changes cluster."""


class Groups:
    """Rows sorted by group. Sums in this order are repeatable, which scattered additions on CUDA are not."""

    def __init__(self, group: Tensor, count: int) -> None:
        self.order = group.argsort(stable=True)
        self.sizes = group.bincount(minlength=count)
        self.starts = self.sizes.cumsum(0) - self.sizes

    def members(self) -> tuple[Tensor, ...]:
        return self.order.split(self.sizes.tolist())

    def sums(self, values: Tensor, weights: Tensor | None = None) -> Tensor:
        weights = None if weights is None else weights[self.order]
        return embedding_bag(self.order, values, self.starts, mode="sum", per_sample_weights=weights)

    def means(self, values: Tensor) -> Tensor:
        return self.sums(values) / self.sizes.clamp(min=1)[:, None]


def assign(points: Tensor, centres: Tensor) -> Tensor:
    return best_match(points, centres, -squared_norms(centres) / 2)[1]


def kmeans(
    points: Tensor, count: int, rng: np.random.Generator, iterations: int = ITERATIONS
) -> tuple[Tensor, Tensor]:
    """The centres, and each point's cluster. With repeated points, clusters may be empty."""
    with track("Clustering", count + iterations) as advance:
        seeds = []
        for seed in _seeds(points, count, rng):
            seeds.append(seed)
            advance()
        centres = torch.cat(seeds)
        clusters = assign(points, centres)
        for _ in range(iterations):
            groups = Groups(clusters, count)
            centres = torch.where(groups.sizes[:, None] > 0, groups.means(points), centres)
            before, clusters = clusters, assign(points, centres)
            advance()
            if (before != clusters).sum() <= SETTLED * len(points):
                break
    return centres, clusters


def _seeds(points: Tensor, count: int, rng: np.random.Generator) -> Iterator[Tensor]:
    """Greedy k-means++, on a sample since every seed costs a pass: of several draws, keep the best."""
    rows = torch.arange(len(points), device=points.device)
    space = Space.of(points[sample_rows(rows, min(len(rows), max(4096, 10 * count)), rng)])
    gaps = torch.full_like(space.norms, torch.inf)
    trials = rows[:1]
    for _ in range(count):
        outcomes = space.distances(space[trials]).clamp_(max=gaps[:, None])
        best = outcomes.sum(0).argmin(0, keepdim=True)
        gaps = outcomes[:, best][:, 0]
        yield space.factors[0][trials[best]]
        trials = draw(gaps, 2 + int(log(count)), rng)
