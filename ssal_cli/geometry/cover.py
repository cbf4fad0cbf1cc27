"""Greedy coverage of unit-length points under a kernel."""

from collections.abc import Callable

import torch
from torch import Tensor

from ssal_cli.geometry.distances import inner, tiles
from ssal_cli.progress import track

Kernel = Callable[[Tensor], Tensor]
"""Turns a tile of cosines, in place, into how well one point covers another, from 0 to 1."""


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

    def gains_within(ceiling: Tensor) -> Tensor:
        """The part of each point's gain that lies between the present cover and `ceiling`."""
        rows = ((ceiling > covered) & (weights > 0)).nonzero()[:, 0]
        targets, floor, weight = points[rows], covered[rows], weights[rows]
        room = ceiling[rows] - floor
        total = torch.zeros_like(covered, dtype=torch.float64)
        for down, across in tiles(points, targets):
            tile = kernel(inner(points[down], targets[across]))
            total[down] += tile.sub_(floor[across]).clamp_(min=0).clamp_(max=room[across]) @ weight[across]
        return total

    picks, scores = [covered[:0].long()], [covered[:0].double()]
    with track("Selecting", count) as advance:
        gains = gains_within(torch.ones_like(covered))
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
                gains.sub_(gains_within(raised)).index_fill_(0, pick, -torch.inf)
                covered = raised
            advance()
    return torch.cat(picks), torch.cat(scores)
