"""MaxHerding (Bae et al., ECCV 2024).

Greedily maximises the sum, over the unlabelled images, of a Gaussian kernel to the nearest labelled or picked
one. The score is the pick's gain in that sum. The kernel matrix is never stored.
"""

import numpy as np
from pydantic import Field
from torch import Tensor

from ssal_cli.common.settings import Positive
from ssal_cli.geometry.cover import gaussian, greedy_cover
from ssal_cli.strategies.base import Picks, Pool
from ssal_cli.strategies.geometric import Sampling


class MaxHerding(Sampling):
    """Images that together resemble the whole pool most."""

    class Config(Sampling.Config):
        width: Positive = Field(1.0, ge=0.01, description="The kernel's width, before any adaptation.")

    config: Config

    def select(self, pool: Pool, budget: int, rng: np.random.Generator) -> Picks:
        rows, points, labelled = self.points(pool, budget, rng)
        width, weights = self.emphasis(pool, rows, labelled, rng)
        places, gains = greedy_cover(points, labelled, gaussian(width), budget, weights)
        return Picks(rows[places], gains)

    def emphasis(
        self, pool: Pool, rows: Tensor, labelled: Tensor, rng: np.random.Generator
    ) -> tuple[float, Tensor | None]:
        """The kernel's width, and how much covering each of the rows counts."""
        return self.config.width, None
