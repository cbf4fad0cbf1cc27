"""ProbCover (Yehuda et al., NeurIPS 2022).

Greedily takes the image whose ball holds the most images that no earlier ball does; that count is the score.
No edge is stored. The paper leaves open what follows once everything is covered: here the radius is halved,
and after a few halvings the rest is picked as in CoreSet, with a score of 0.
"""

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from ssal_cli.common.settings import Positive
from ssal_cli.compute.devices import inner
from ssal_cli.geometry.cover import ball, greedy_cover
from ssal_cli.geometry.distances import Space, upper_tiles
from ssal_cli.geometry.kmeans import kmeans
from ssal_cli.geometry.spread import farthest_first
from ssal_cli.strategies.base import Picks, Pool
from ssal_cli.strategies.geometric import Sampling

HALVINGS = 4


class ProbCover(Sampling):
    """Images whose neighbourhoods cover the most of the pool."""

    class Config(Sampling.Config):
        radius: Positive | None = Field(None, description="Of a ball, up to 2. By default set from `purity`.")
        purity: float = Field(
            0.95, gt=0, le=1, description="The share of balls that stay within one cluster."
        )

    config: Config

    def select(self, pool: Pool, budget: int, rng: np.random.Generator) -> Picks:
        rows, points, labelled = self.points(pool, budget, rng)
        radius = self.config.radius
        if radius is None:
            count = min(max(pool.classes if pool.classes > 1 else budget, 2), len(points))
            radius = pure_radius(points, kmeans(points, count, rng)[1], self.config.purity)
            pool.notes.append(f"The radius is {radius:.3g}, from the purity of {count:,} k-means clusters.")
        places, counts = rows[:0], points.new_empty(0, dtype=torch.float64)
        for halving in range(HALVINGS + 1):
            centres = torch.cat([labelled, points[places]])
            more, gains = greedy_cover(
                points, centres, ball(radius / 2**halving), budget - len(places), taken=places, least_gain=1
            )
            places, counts = torch.cat([places, more]), torch.cat([counts, gains])
            if len(places) == budget:
                break
        if halving:
            pool.notes.append(f"Everything was covered, so the radius was cut to {radius / 2**halving:.3g}.")
        if len(counts) and counts.max() <= 1:
            pool.notes.append(
                "No ball held a second uncovered image, so the picks are arbitrary. Raise `radius`."
            )
        if len(places) < budget:
            pool.notes.append(f"The last {budget - len(places):,} picks are those of `coreset`.")
            space = Space.of(points)
            gaps = space.nearest(Space.of(torch.cat([labelled, points[places]]))).clamp_(max=4)
            more, _ = farthest_first(space, gaps.index_fill_(0, places, -1), budget - len(places))
            places, counts = torch.cat([places, more]), torch.cat([counts, counts.new_zeros(len(more))])
        return Picks(rows[places], counts)


def pure_radius(points: Tensor, clusters: Tensor, purity: float) -> float:
    """The largest radius at which that share of the balls holds no point of another cluster."""
    closest = points.new_full((len(points),), -1.0)
    clusters, order = clusters.sort(stable=True)
    points, on_host = points[order], clusters.tolist()
    for down, across in upper_tiles(points):
        cosines = inner(points[down], points[across])
        # Sorted by cluster, only tiles near the diagonal hold pairs from the same one.
        if on_host[down.stop - 1] >= on_host[across.start]:
            cosines.masked_fill_(clusters[down, None] == clusters[across], -1)
        closest[down].clamp_(min=cosines.amax(1))
        closest[across].clamp_(min=cosines.amax(0))
    distances = (2 - 2 * closest).clamp_(min=0).sqrt_().sort().values
    return float(distances[min(int(round(1 - purity, 9) * len(points)), len(points) - 1)])
