"""Greedy coverage of unit-length points under a kernel."""

from collections.abc import Callable

import torch
from torch import Tensor

from ssal_cli.common.progress import track
from ssal_cli.compute.devices import inner
from ssal_cli.geometry.distances import tiles, upper_tiles

Kernel = Callable[[Tensor], Tensor]
"""Turns a tile of cosines, in place, into how well one point covers another, from 0 to 1."""

SYMMETRIC_FROM = 0.6
"""The share of the points from which half of all pairs is cheaper than their columns alone."""


def gaussian(width: float) -> Kernel:
    """exp(-distance^2 / width^2), kept above the denormal numbers, which are slow."""
    return lambda cosines: cosines.sub_(1).mul_(2 / width**2).clamp_(-60, 0).exp_()


def ball(radius: float) -> Kernel:
    return lambda cosines: cosines.gt_(1 - radius**2 / 2)


def greedy_cover(
    points: Tensor,
    centres: Tensor,
    kernel: Kernel,
    count: int,
    weights: Tensor | None = None,
    taken: Tensor | None = None,
    least_gain: float | None = None,
) -> tuple[Tensor, Tensor]:
    """Pick the points that most raise the weighted sum of every point's best cover; also give their gains.

    Coverage starts from `centres`. `taken` points are not picked, and the search ends early when no gain
    reaches `least_gain`. A pick changes the cover of few points, so only their part of the gains is redone.
    """
    weights = points.new_ones(len(points)) if weights is None else weights
    covered = points.new_zeros(len(points))
    for down, across in tiles(points, centres):
        covered[down].clamp_(min=kernel(inner(points[down], centres[across]).amax(1)))

    picks, scores = [covered[:0].long()], [covered[:0].double()]
    with track("Selecting", count) as advance:
        gains = _gains(points, kernel, weights, covered, torch.ones_like(covered))
        if taken is not None:
            gains[taken] = -torch.inf
        for left in reversed(range(count)):
            gain, pick = gains.max(0, keepdim=True)
            if least_gain is not None and gain < least_gain:
                break
            picks.append(pick)
            scores.append(gain.clamp(min=0))
            if left:
                raised = covered.maximum(kernel(inner(points, points[pick])[:, 0]))
                gains.sub_(_gains(points, kernel, weights, covered, raised)).index_fill_(0, pick, -torch.inf)
                covered = raised
            advance(status="Early picks take longest.")
    return torch.cat(picks), torch.cat(scores)


def _gains(points: Tensor, kernel: Kernel, weights: Tensor, floor: Tensor, ceiling: Tensor) -> Tensor:
    """The part of each point's gain that comes from raising covers from `floor` to at most `ceiling`."""
    total, room = torch.zeros_like(floor, dtype=torch.float64), ceiling - floor
    rows = ((room > 0) & (weights > 0)).nonzero()[:, 0]

    def gained(tile: Tensor, columns: slice) -> Tensor:
        return (tile - floor[columns]).clamp_(min=0).clamp_(max=room[columns]) @ weights[columns]

    if len(rows) > SYMMETRIC_FROM * len(points):
        for down, across in upper_tiles(points):
            tile = kernel(inner(points[down], points[across]))
            total[down] += gained(tile, across)
            if down != across:
                total[across] += gained(tile.T, down)
        return total
    targets, floor, room, weights = points[rows], floor[rows], room[rows], weights[rows]
    for down, across in tiles(points, targets):
        total[down] += gained(kernel(inner(points[down], targets[across])), across)
    return total
