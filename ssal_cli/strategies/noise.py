"""NoiseStability (Li et al., AAAI 2024).

Perturbs the trained weights several times and describes each image by how its probabilities moved. Greedy
k-centre from the origin then takes large and varied movements; the score is the distance at which each was
picked. Weights that training left frozen are not perturbed.
"""

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from ssal_cli.common.progress import track
from ssal_cli.common.settings import Count, Positive
from ssal_cli.geometry.distances import Space, squared_norms
from ssal_cli.geometry.spread import farthest_first
from ssal_cli.strategies.base import Picks, Pool, Probe, Strategy, require_finite

MOST_ENTRIES = 1 << 27
"""The movements, images x draws x classes, are kept to half a gigabyte by scoring fewer images."""


class NoiseStability(Strategy):
    """Varied images whose prediction moves most under small noise on the weights."""

    class Config(Strategy.Config):
        draws: Count = Field(30, description="Perturbed models, each costing a pass over the candidates.")
        scale: Positive = Field(1e-3, description="The noise's norm, relative to each weight tensor's.")
        limit: Count = Field(25_000, description="Past this many candidates, score a random sample.")

    needs_model = True
    config: Config

    def select(self, pool: Pool, budget: int, rng: np.random.Generator) -> Picks:
        affordable = MOST_ENTRIES // (self.config.draws * pool.model()[1].shape[1])
        probe, rows = pool.probed(budget, min(self.config.limit, affordable), rng)
        space = Space.of(
            require_finite(self.movements(probe, rows.cpu().numpy(), rng), "logits").to(rows.device)
        )
        places, squared = farthest_first(space, space.norms, budget)
        return Picks(rows[places], squared.sqrt())

    def movements(self, probe: Probe, rows: np.ndarray, rng: np.random.Generator) -> Tensor:
        weights = probe.weights()
        originals = [weight.clone() for weight in weights]
        with track("Perturbing the model", self.config.draws + 1) as advance:
            clean = probe.logits(rows).double().softmax(1)
            lengths = squared_norms(clean).sqrt()[:, None]
            moved = clean.new_empty(len(rows), self.config.draws, clean.shape[1], dtype=torch.float32)
            advance()
            try:
                for draw in range(self.config.draws):
                    for weight, original in zip(weights, originals, strict=True):
                        noise = torch.as_tensor(rng.standard_normal(weight.shape, np.float32)).to(weight)
                        weight.copy_(original + noise * (self.config.scale * original.norm() / noise.norm()))
                    change = (probe.logits(rows).double().softmax(1) - clean) / lengths
                    # Products of anything smaller would be denormal numbers, which are slow.
                    moved[:, draw] = change.masked_fill_(change.abs() < 1e-18, 0)
                    advance()
            finally:
                for weight, original in zip(weights, originals, strict=True):
                    weight.copy_(original)
        return moved.flatten(1)
