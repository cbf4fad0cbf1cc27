"""Picking points that lie far from the earlier picks.

Distances to the picks only fall, so stale ones are upper bounds. Both searches use that to make many exact
picks from a shortlist, and then update the whole pool with one matrix product instead of one pass a pick.
"""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from ssal_cli.common.progress import track
from ssal_cli.geometry.distances import Space

SHORTLIST = 1024
PROPOSALS = 256

Batch = Callable[[Tensor, int], tuple[Tensor, list[float]]]
"""From the current gaps and a limit, at least one further pick and the gap of each when it was picked."""


def farthest_first(space: Space, gaps: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Greedy k-centre: the picks, and the squared distance at which each was picked.

    `gaps` holds squared distances to the starting centres, and -1 for points that may not be picked.
    """

    def batch(gaps: Tensor, limit: int) -> tuple[Tensor, list[float]]:
        bar = max(float(gaps.topk(SHORTLIST + 1).values[-1]), 0.0) if len(gaps) > SHORTLIST else 0.0
        rows = (gaps > bar).nonzero()[:, 0]
        if not len(rows):
            rows = (gaps == bar).nonzero()[: limit if bar == 0 else 1, 0]
            return rows, [bar] * len(rows)
        current, between = _shortlist(space, gaps, rows)
        places: list[int] = []
        scores = []
        while len(places) < limit and current[leader := int(current.argmax())] > bar:
            places.append(leader)
            scores.append(float(current[leader]))
            np.minimum(current, between[leader], out=current)
        return rows[places], scores

    return _spread(space, gaps, count, batch)


def sample_far(space: Space, gaps: Tensor, count: int, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
    """As `farthest_first`, but each pick is drawn in proportion to its squared distance (k-means++)."""

    def batch(gaps: Tensor, limit: int) -> tuple[Tensor, list[float]]:
        if gaps.max() <= 0:
            rows = sample_rows((gaps == 0).nonzero()[:, 0], limit, rng)
            return rows, [0.0] * limit
        rows = draw(gaps.clamp(min=0), PROPOSALS, rng)
        current, between = _shortlist(space, gaps, rows)
        # Accepting a proposal with probability current / stale makes the draw exact.
        bars = current * rng.random(PROPOSALS)
        places: list[int] = []
        scores = []
        for place, bar in enumerate(bars):
            if current[place] > bar and len(places) < limit:
                places.append(place)
                scores.append(float(current[place]))
                np.minimum(current, between[place], out=current)
        return rows[places], scores

    return _spread(space, gaps, count, batch)


def draw(weights: Tensor, count: int, rng: np.random.Generator) -> Tensor:
    """Rows in proportion to their weights, with replacement. CUDA's running sums are not repeatable."""
    totals = weights.cpu().numpy().cumsum(dtype=np.float64)
    rows = totals.searchsorted((1 - rng.random(count)) * totals[-1])
    return torch.as_tensor(rows, device=weights.device).clamp_(max=len(weights) - 1)


def sample_rows(rows: Tensor, count: int, rng: np.random.Generator) -> Tensor:
    """A uniform sample without replacement, in the order drawn."""
    return rows[torch.as_tensor(rng.choice(len(rows), count, replace=False), device=rows.device)]


def _shortlist(space: Space, gaps: Tensor, rows: Tensor) -> tuple[np.ndarray, np.ndarray]:
    """The gaps of these rows and the distances between them, on the host, where a loop is cheap."""
    points = space[rows]
    between = points.distances(points).masked_fill_(rows[:, None] == rows, -1)
    return gaps[rows].cpu().numpy(), between.cpu().numpy()


def _spread(space: Space, gaps: Tensor, count: int, batch: Batch) -> tuple[Tensor, Tensor]:
    picks = gaps.new_empty(0, dtype=torch.int64)
    scores: list[float] = []
    with track("Selecting", count) as advance:
        while len(picks) < count:
            rows, gained = batch(gaps, count - len(picks))
            picks = torch.cat([picks, rows])
            scores += gained
            if len(picks) < count:
                gaps = gaps.minimum(space.nearest(space[rows])).index_fill_(0, rows, -1)
            advance(len(rows))
    return picks, gaps.new_tensor(scores)
