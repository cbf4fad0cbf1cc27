"""The baseline that every other strategy has to beat."""

import numpy as np
import torch

from ssal_cli.geometry.spread import sample_rows
from ssal_cli.strategies.base import Picks, Pool, Strategy


class Random(Strategy):
    """A uniform sample. Every score is 0."""

    def select(self, pool: Pool, budget: int, rng: np.random.Generator) -> Picks:
        return Picks(sample_rows(pool.candidates, budget, rng), torch.zeros(budget))
