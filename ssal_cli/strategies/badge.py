"""BADGE (Ash et al., ICLR 2020).

k-means++ seeding on the gradients that the predicted labels would give the head's weights. A gradient is the
outer product of a residual and an embedding, and is kept as those two factors. The score is the distance to
the nearest earlier pick, or the length for the first. Exact at every pool size.
"""

import numpy as np
import torch

from ssal_cli.geometry.distances import Space, blocks
from ssal_cli.geometry.spread import sample_far
from ssal_cli.strategies.base import Picks, Pool, Strategy
from ssal_cli.strategies.uncertainty import runners_up


class Badge(Strategy):
    """Images that would change the head most, and in different directions."""

    needs_model = True

    def select(self, pool: Pool, budget: int, rng: np.random.Generator) -> Picks:
        space = gradients(pool)
        length, first = space.norms.masked_fill(~pool.eligible, -1).max(0, keepdim=True)
        gaps = space.nearest(space[first]).masked_fill_(~pool.eligible, -1).index_fill_(0, first, -1)
        rows, squared = sample_far(space, gaps, budget - 1, rng)
        return Picks(torch.cat([first, rows]), torch.cat([length, squared]).sqrt())


def gradients(pool: Pool) -> Space:
    _, logits = pool.model()
    residuals = torch.empty_like(logits, dtype=torch.float32)
    for block in blocks(logits, logits.shape[1]):
        others = runners_up(logits[block].float())
        # Products of anything smaller would be denormal numbers, which are slow.
        others.masked_fill_(others < 1e-18, 0)
        residuals[block] = others.scatter(1, logits[block].argmax(1, keepdim=True), -others.sum(1, True))
    return Space.of(residuals, pool.embeddings)
