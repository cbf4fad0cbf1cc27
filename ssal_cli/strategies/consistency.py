"""Consistency-based selection (Gao et al., ECCV 2020).

The score is the variance of the probabilities over augmented views, summed over the classes. The views are
those of the trained model's own augmentation, and the unaugmented image is not among them.
"""

import numpy as np
import torch
from pydantic import Field

from ssal_cli.common.progress import track
from ssal_cli.common.settings import Count
from ssal_cli.strategies.base import Picks, Pool, Strategy, require_finite


class Consistency(Strategy):
    """Images whose prediction varies most under augmentation."""

    class Config(Strategy.Config):
        views: int = Field(50, ge=2, description="Augmented views, each costing a pass over the candidates.")
        limit: Count = Field(50_000, description="Past this many candidates, score a random sample.")

    needs_model = True
    config: Config

    def select(self, pool: Pool, budget: int, rng: np.random.Generator) -> Picks:
        probe, rows = pool.probed(budget, self.config.limit, rng)
        on_host = rows.cpu().numpy()
        mean = deviations = torch.zeros(())
        with track("Scoring views", self.config.views) as advance:
            # Welford's update, so that only one view is held at a time.
            for view in range(self.config.views):
                logits = require_finite(probe.augmented_logits(on_host, view), "logits")
                change = logits.double().softmax(1) - mean
                mean = mean + change / (view + 1)
                deviations = deviations + change.square_().sum(1) * (view / (view + 1))
                advance()
        return Picks.highest(rows, deviations.to(rows.device) / self.config.views, budget)
