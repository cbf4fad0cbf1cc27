"""The base of strategies that look at where images lie in feature space."""

from typing import Literal

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from ssal_cli.common.settings import Count, Fraction
from ssal_cli.geometry import graph
from ssal_cli.geometry.distances import claim
from ssal_cli.geometry.kmeans import Groups, kmeans
from ssal_cli.geometry.spread import sample_rows
from ssal_cli.strategies.base import Picks, Pool, Strategy, require_finite

Features = Literal["model", "frozen"]
FEATURES = "Whose features to use: the trained model's, once there is one, or the frozen backbone's."
LIMIT = "Past this many candidates, sample this many, or five times the budget if more."
SMOOTH = "Smooth the features over the neighbour graph of the frozen features."


class Geometric(Strategy):
    class Config(Strategy.Config):
        features: Features = Field("model", description=FEATURES)
        smooth: bool = Field(False, description=SMOOTH)
        smooth_neighbours: Count = Field(15, description="Neighbours of each image in that graph.")
        smooth_steps: Count = Field(5, description="Steps of diffusion over the graph.")
        smooth_share: Fraction = Field(0.9, description="The weight of the neighbours in each step.")
        graph_limit: Count = Field(
            graph.EXACT_UP_TO,
            description="Past this many images, neighbours are sought in nearby cells only.",
        )

    config: Config

    def raw_features(self, pool: Pool) -> Tensor:
        frozen = self.config.features != "model"
        return require_finite(pool.frozen(), "features") if frozen else pool.embeddings

    def unit_features(self, pool: Pool, rows: Tensor) -> Tensor:
        """The configured features of these rows, scaled to unit length."""
        config = self.config
        if config.smooth:
            neighbours = self._neighbours(pool)
            features = graph.smooth(
                self.raw_features(pool), neighbours, rows, config.smooth_steps, config.smooth_share
            )
        else:
            features = self.raw_features(pool)[rows]
        return torch.nn.functional.normalize(features, dim=1, out=features)

    def _neighbours(self, pool: Pool) -> Tensor:
        k, limit = self.config.smooth_neighbours, self.config.graph_limit
        if len(pool.labels) > limit:
            pool.notes.append(
                f"The neighbour graph is approximate: each image searched {graph.CELLS_SEARCHED} cells."
            )

        def features() -> Tensor:
            return require_finite(pool.frozen(), "features")

        return graph.remembered_neighbours(features, k, limit, pool.remember).to(pool.labels.device)


class Sampling(Geometric):
    """A geometric strategy whose cost grows too fast to run on every image of a large pool."""

    class Config(Geometric.Config):
        limit: Count = Field(50_000, description=LIMIT)

    config: Config

    def sample(self, pool: Pool, rows: Tensor, budget: int, rng: np.random.Generator) -> Tensor:
        return pool.sample(rows, max(self.config.limit, 5 * budget), rng)

    def points(self, pool: Pool, budget: int, rng: np.random.Generator) -> tuple[Tensor, Tensor, Tensor]:
        """The candidates' rows, their unit-length features, and those of the labelled images."""
        rows = self.sample(pool, pool.candidates, budget, rng)
        features = self.unit_features(pool, torch.cat([rows, pool.labelled]))
        return rows, features[: len(rows)], features[len(rows) :]

    def centre_picks(self, pool: Pool, rows: Tensor, budget: int, rng: np.random.Generator) -> Picks:
        """Cluster the rows and take the member nearest each centre, scored by its cluster's size."""
        if len(rows) <= budget:
            rest = pool.eligible.index_fill(0, rows, False).nonzero()[:, 0]
            filling = sample_rows(rest, budget - len(rows), rng)
            if len(filling):
                pool.notes.append(f"Too few candidates: {len(filling):,} of the picks are random.")
            return Picks(torch.cat([rows, filling]), torch.cat([rows * 0 + 1, filling * 0]))
        rows = self.sample(pool, rows, budget, rng)
        points = self.unit_features(pool, rows)
        centres, clusters = kmeans(points, budget, rng)
        # Grouping keeps the order, so each cluster's first member is then its most central.
        central = torch.linalg.vecdot(points, centres[clusters]).argsort(descending=True, stable=True)
        groups = Groups(clusters[central], budget)
        sizes, order = groups.sizes.sort(descending=True, stable=True)
        places = central[groups.order[groups.starts[order[sizes > 0]]]]
        places = torch.cat([places, claim(centres[order[sizes == 0]], points, places)])
        return Picks(rows[places], sizes)
