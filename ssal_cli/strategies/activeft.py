"""ActiveFT (Xie et al., CVPR 2023).

Moves one centre a pick over the unit sphere, towards the images nearest to it and away from the other
centres; each then takes its most similar image, and that cosine is the score. The paper selects once. Here
labelled images join as centres that never move, as in the comparison of Bae et al. (ICLR 2025).
"""

from typing import Any

import numpy as np
import torch
from pydantic import Field
from torch import Tensor
from torch.optim.adam import adam

from ssal_cli.common.progress import track
from ssal_cli.common.settings import Count, Positive, Weight
from ssal_cli.compute.devices import inner
from ssal_cli.geometry.distances import best_match, blocks, claim, unit
from ssal_cli.geometry.kmeans import Groups
from ssal_cli.geometry.spread import sample_rows
from ssal_cli.strategies.base import Picks, Pool
from ssal_cli.strategies.geometric import Sampling

ADAM: dict[str, Any] = {
    "beta1": 0.9,
    "beta2": 0.999,
    "eps": 1e-8,
    "weight_decay": 0,
    "amsgrad": False,
    "maximize": False,
}


class ActiveFT(Sampling):
    """Images that match the pool's distribution while staying apart."""

    class Config(Sampling.Config):
        steps: Count = Field(300, description="Full-batch steps of Adam.")
        rate: Positive = Field(1e-3, description="Adam's learning rate.")
        temperature: Positive = Field(0.07, description="Divides the cosines.")
        balance: Weight = Field(1.0, description="The weight of keeping the centres apart.")

    config: Config

    def select(self, pool: Pool, budget: int, rng: np.random.Generator) -> Picks:
        rows, points, labelled = self.points(pool, budget, rng)
        centres = unit(self.fit(sample_rows(points, budget, rng), points, labelled))
        places = claim(centres, points, rows[:0])
        return Picks(rows[places], torch.linalg.vecdot(points[places], centres))

    def fit(self, centres: Tensor, points: Tensor, labelled: Tensor) -> Tensor:
        centres = centres.clone()
        held = best_match(points, labelled)[0] if len(labelled) else torch.full_like(points[:, 0], -torch.inf)
        # Not torch.optim.Adam itself, whose first use imports the compiler and takes seconds.
        mean, square, count = torch.zeros_like(centres), torch.zeros_like(centres), torch.zeros(())
        with track("Moving centres", self.config.steps) as advance:
            for _ in range(self.config.steps):
                gradient = self._gradient(centres, points, labelled, held)
                adam([centres], [gradient], [mean], [square], [], [count], lr=self.config.rate, **ADAM)
                advance()
        return centres

    def _gradient(self, centres: Tensor, points: Tensor, labelled: Tensor, held: Tensor) -> Tensor:
        """Of the mean of softplus(log(balance * crowding) - cosine / temperature) over the points.

        `held` is each point's best cosine to a labelled image. Where that wins, no centre gets a gradient.
        """
        temperature, directions = self.config.temperature, unit(centres)
        everyone = torch.cat([directions, labelled])
        log_crowding, push = torch.empty_like(centres[:, 0]), torch.empty_like(centres)
        for block in blocks(centres, len(everyone), at_least=128):
            logits = inner(directions[block], everyone) / temperature
            log_crowding[block], push[block] = logits.logsumexp(1), logits.softmax(1) @ everyone
        cosines, owners = best_match(points, directions)
        excess = log_crowding[owners] + cosines.new_tensor(self.config.balance).log() - cosines / temperature
        weights = excess.sigmoid() * (cosines > held)
        groups = Groups(owners, len(centres))
        gradient = groups.sums(weights[:, None]) * push - groups.sums(points, weights)
        tangent = gradient - directions * torch.linalg.vecdot(gradient, directions)[:, None]
        return tangent / (centres.norm(dim=1, keepdim=True).clamp(min=1e-6) * temperature * len(points))
