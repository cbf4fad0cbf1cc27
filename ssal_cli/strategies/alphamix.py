"""ALFA-Mix (Parvaneh et al., CVPR 2022), in its closed form.

An image is a candidate if mixing a little of some class's mean embedding into its own changes the prediction.
The allowed mix grows until there are more candidates than the budget; the picks are their cluster centres.
Under a linear head the least mix that changes a prediction has a formula, so one pass serves every cap.
"""

from math import ceil, sqrt

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from ssal_cli.compute.devices import inner
from ssal_cli.geometry.distances import Space, blocks, unit
from ssal_cli.geometry.kmeans import Groups
from ssal_cli.strategies.base import Picks, Pool
from ssal_cli.strategies.geometric import Sampling


class AlphaMix(Sampling):
    """Varied images whose prediction changes when a labelled class is mixed in."""

    class Config(Sampling.Config):
        cap_step: float = Field(
            0.2, ge=0.001, le=1, description="The first cap on the mix, and its increment."
        )

    needs_model = True
    config: Config

    def select(self, pool: Pool, budget: int, rng: np.random.Generator) -> Picks:
        rows = pool.candidates
        needed = least_caps(pool, rows)
        for step in range(ceil(1 / self.config.cap_step)):
            cap = min((step + 1) * self.config.cap_step, 1)
            changed = rows[needed < cap]
            if len(changed) > budget:
                break
        pool.notes.append(f"Mixing changed {len(changed):,} of {len(rows):,} predictions at cap {cap:.3g}.")
        return self.centre_picks(pool, changed, budget, rng)


def least_caps(pool: Pool, rows: Tensor) -> Tensor:
    """The cap above which each row's prediction changes."""
    (weight, _), all_logits = pool.model()
    caps = weight.new_full((len(rows),), torch.inf)
    if len(weight) < 2 or not len(pool.labelled):
        return caps
    seen, classes = pool.labels[pool.labelled].unique(return_inverse=True)
    # A class with no label would take the mean of all labelled images, which is never the farthest anchor.
    anchors = Space.of(Groups(classes, len(seen)).means(pool.embeddings[pool.labelled]))
    for block in blocks(rows, max(weight.shape)):
        logits = all_logits[rows[block]]
        top, predicted = logits.max(1, keepdim=True)
        # The loss gradient's direction, from the other classes alone so that it survives a saturated softmax.
        rivals = logits.scatter(1, predicted, -torch.inf).softmax(1).scatter_(1, predicted, -1)
        rates = inner(unit(inner(rivals, weight.T)), weight)
        closing = rates - rates.gather(1, predicted)
        distance = torch.where(closing > 0, (top - logits) / closing, torch.inf).amin(1)
        reach = Space.of(pool.embeddings[rows[block]]).distances(anchors).amax(1).sqrt()
        caps[block] = sqrt(weight.shape[1]) * distance / reach
    return caps
