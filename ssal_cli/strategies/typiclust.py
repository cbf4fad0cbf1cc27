"""TypiClust (Hacohen et al., ICML 2022).

Clusters the pool, visits the clusters with the fewest labels first and the largest among those, and takes the
densest image of each. As in the authors' code, density comes from squared distances. The score is the mean
cosine to the nearest neighbours, which ranks alike. Small clusters are used once the others are exhausted.
"""

from collections.abc import Iterator
from itertools import islice

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from ssal_cli.common.progress import track
from ssal_cli.common.settings import Count
from ssal_cli.compute.devices import inner
from ssal_cli.geometry.distances import blocks
from ssal_cli.geometry.kmeans import Groups, kmeans
from ssal_cli.strategies.base import Picks, Pool
from ssal_cli.strategies.geometric import Sampling


class TypiClust(Sampling):
    """The most typical image of each cluster that lacks labels."""

    class Config(Sampling.Config):
        neighbours: Count = Field(20, description="Neighbours that measure an image's density.")
        most_clusters: Count = Field(500, description="Raise it for more than 500 classes.")
        least_size: Count = Field(6, description="Smaller clusters are passed over.")

    config: Config

    def select(self, pool: Pool, budget: int, rng: np.random.Generator) -> Picks:
        rows, points, labelled = self.points(pool, budget, rng)
        count = min(len(labelled) + budget, self.config.most_clusters)
        _, clusters = kmeans(torch.cat([points, labelled]), count, rng)
        members = list(Groups(clusters[: len(rows)], count).members())
        labels = clusters[len(rows) :].bincount(minlength=count).tolist()
        places, scores = [], []
        with track("Selecting", budget) as advance:
            for cluster in islice(self._visits([len(each) for each in members], labels), budget):
                left = members[cluster]
                score, place = self._typicality(points[left]).max(0)
                places.append(left[place])
                scores.append(score)
                members[cluster] = left[left != places[-1]]
                advance()
        return Picks(rows[torch.stack(places)], torch.stack(scores))

    def _visits(self, free: list[int], labels: list[int]) -> Iterator[int]:
        """Go round the clusters in order, each as often as it has candidates."""
        order = sorted(range(len(free)), key=lambda cluster: (labels[cluster], -free[cluster]))
        for large in (True, False):
            turn = [each for each in order if (free[each] + labels[each] >= self.config.least_size) == large]
            for lap in range(max(free)):
                yield from (cluster for cluster in turn if free[cluster] > lap)

    def _typicality(self, points: Tensor) -> Tensor:
        k = min(self.config.neighbours, len(points) // 2)
        scores = points.new_zeros(len(points))
        for block in blocks(points, len(points)) if k else ():
            cosines = inner(points[block], points)
            cosines.diagonal(block.start).fill_(-torch.inf)
            scores[block] = cosines.topk(k).values.mean(1)
        return scores
