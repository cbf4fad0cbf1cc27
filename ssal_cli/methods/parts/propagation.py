"""Spreading labels over a neighbour graph (Zhou et al., 2003)."""

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag


def propagate(neighbours: Tensor, affinities: Tensor, seeds: Tensor, reach: float, iterations: int) -> Tensor:
    """Solve (I - reach * S) Z = seeds by conjugate gradients, for all classes at once.

    S is the affinity matrix plus its transpose, divided on both sides by the root of the degrees.
    """
    count, k = neighbours.shape
    if not k:
        return seeds
    everyone = torch.arange(count, device=seeds.device)
    sources = everyone.repeat_interleave(k)
    rows, order = torch.cat([sources, neighbours.flatten()]).sort(stable=True)
    columns, weights = (
        torch.cat([neighbours.flatten(), sources])[order],
        affinities.flatten().repeat(2)[order],
    )
    starts = torch.searchsorted(rows, everyone)

    def gather(values: Tensor, weights: Tensor) -> Tensor:
        # Unlike a scatter, it adds in the same order on every run.
        return embedding_bag(columns, values, starts, mode="sum", per_sample_weights=weights)

    scale = gather(seeds.new_ones(count, 1), weights)[:, 0].clamp_min(1e-12).rsqrt()
    weights = weights * scale[rows] * scale[columns]

    solution, residual, direction = torch.zeros_like(seeds), seeds.clone(), seeds
    error = residual.square().sum(0)
    for _ in range(iterations):
        image = direction - reach * gather(direction, weights)
        stride = error / (direction * image).sum(0).clamp_min(1e-30)
        solution.addcmul_(direction, stride)
        residual.addcmul_(image, -stride)
        error, before = residual.square().sum(0), error
        direction = torch.addcmul(residual, direction, error / before.clamp_min(1e-30))
    return solution.clamp_min_(0)
