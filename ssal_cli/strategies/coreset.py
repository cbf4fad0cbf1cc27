"""CoreSet (Sener and Savarese, ICLR 2018).

Greedy k-centre, without the paper's integer program. The score is the distance to the nearest labelled or
picked image. With no label, the first pick is random and scores 0. Exact at every pool size.
"""

import numpy as np
import torch
from pydantic import Field

from ssal_cli.geometry.distances import Space
from ssal_cli.geometry.spread import farthest_first, sample_rows
from ssal_cli.strategies.base import Picks, Pool
from ssal_cli.strategies.geometric import Geometric


class CoreSet(Geometric):
    """Images farthest from everything labelled or picked."""

    class Config(Geometric.Config):
        normalize: bool = Field(False, description="Scale the features to unit length, as smoothing does.")

    config: Config

    def select(self, pool: Pool, budget: int, rng: np.random.Generator) -> Picks:
        if self.config.normalize or self.config.smooth:
            space = Space.of(self.unit_features(pool, torch.arange(len(pool.labels)).to(pool.labels)))
        else:
            space = Space.of(self.raw_features(pool))
        first = sample_rows(pool.candidates, 0 if len(pool.labelled) else 1, rng)
        gaps = space.nearest(space[torch.cat([pool.labelled, first])])
        gaps.masked_fill_(~pool.eligible, -1).index_fill_(0, first, -1)
        rows, squared = farthest_first(space, gaps, budget - len(first))
        return Picks(torch.cat([first, rows]), torch.cat([squared.new_zeros(len(first)), squared.sqrt()]))
