"""Cluster centres, a common first round (as in Gupte et al., TMLR 2024).

One k-means cluster a pick, largest first; the score is its size. Labelled images play no part.
"""

import numpy as np

from ssal_cli.strategies.base import Picks, Pool
from ssal_cli.strategies.geometric import Sampling


class KMeans(Sampling):
    """The most central image of each cluster."""

    def select(self, pool: Pool, budget: int, rng: np.random.Generator) -> Picks:
        return self.centre_picks(pool, pool.candidates, budget, rng)
