"""DropQuery (Gupte et al., TMLR 2024).

Candidates are the images whose prediction changes under most draws of dropout on the embedding; the picks are
their cluster centres. With no model, every image is a candidate. The paper's head is trained under the same
dropout and ours is not, so more predictions change; the share is recorded.
"""

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from ssal_cli.common.settings import Count, Rate
from ssal_cli.compute.devices import upload
from ssal_cli.geometry.distances import best_match, blocks
from ssal_cli.strategies.base import Picks, Pool
from ssal_cli.strategies.geometric import Sampling


class DropQuery(Sampling):
    """Varied images whose prediction does not survive dropout."""

    class Config(Sampling.Config):
        draws: Count = Field(3, description="Draws of dropout for each image.")
        dropout: Rate = Field(0.75, description="The share of the embedding that a draw zeroes.")
        surplus: Count = Field(
            25, description="Ask for fewer changes until each pick has this many candidates."
        )

    config: Config

    def select(self, pool: Pool, budget: int, rng: np.random.Generator) -> Picks:
        rows = pool.candidates
        if not pool.has_model:
            pool.notes.append("With no model yet, the picks are cluster centres of the whole pool.")
            return self.centre_picks(pool, rows, budget, rng)
        changes = self.changes(pool, rows, rng)
        for needed in range(self.config.draws // 2 + 1, 0, -1):
            unstable = rows[changes >= needed]
            if len(unstable) >= self.config.surplus * budget:
                break
        pool.notes.append(
            f"Dropout changed {len(unstable):,} of {len(rows):,} predictions "
            f"in at least {needed} of {self.config.draws} draws."
        )
        return self.centre_picks(pool, unstable, budget, rng)

    def changes(self, pool: Pool, rows: Tensor, rng: np.random.Generator) -> Tensor:
        (weight, bias), logits = pool.model()
        counts = torch.zeros_like(rows)
        for block in blocks(rows, weight.shape[1]):
            scaled = pool.embeddings[rows[block]] / (1 - self.config.dropout)
            predicted = logits[rows[block]].argmax(1)
            for _ in range(self.config.draws):
                kept = upload(rng.random(scaled.shape, np.float32) >= self.config.dropout, rows.device)
                counts[block] += best_match(scaled * kept, weight, bias)[1] != predicted
        return counts
