"""The nearest-neighbour graph, and smoothing features over it."""

from collections.abc import Callable
from math import isqrt

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from ssal_cli.common.progress import track
from ssal_cli.compute.devices import inner
from ssal_cli.geometry.distances import blocks, spans, squared_norms, unit
from ssal_cli.geometry.kmeans import Groups, kmeans
from ssal_cli.geometry.spread import sample_rows

Remember = Callable[[str, Callable[[], Tensor]], Tensor]
"""Caches, under a name that holds its parameters, a tensor that depends on the frozen features alone."""

EXACT_UP_TO = 100_000
CELLS_SEARCHED = 8
COLUMNS = 32
"""Features smoothed at a time, so that no second copy of them all is needed."""


@torch.no_grad()
def nearest_neighbours(features: Tensor, k: int, exact_up_to: int = EXACT_UP_TO) -> tuple[Tensor, Tensor]:
    """Each row's k most similar other rows, best first, and their cosines. k is cut to N - 1.

    Past `exact_up_to` rows, they are divided into sqrt(N) k-means cells and each searches its nearest few.
    The result depends on no seed, so it can be cached. Rows are scaled to unit length as they are used,
    since a scaled copy of a million takes gigabytes.
    """
    count, device = len(features), features.device
    k = min(k, count - 1)
    indices = torch.zeros(count, k, dtype=torch.int64, device=device)
    similarities = features.new_full((count, k), -torch.inf)

    def search(queries: Tensor, among: Tensor, targets: Tensor) -> None:
        tile = inner(unit(features[queries]), targets)
        own = torch.searchsorted(among, queries).clamp_(max=len(among) - 1)[:, None]
        tile.scatter_(1, own, tile.gather(1, own).masked_fill_(among[own] == queries[:, None], -torch.inf))
        values, places = _largest(tile, min(k, len(among)))
        similarities[queries], kept = torch.cat([similarities[queries], values], 1).topk(k)
        indices[queries] = torch.cat([indices[queries], among[places]], 1).gather(1, kept)

    everything = left = torch.arange(count, device=device)
    if count > exact_up_to and k:
        cells = _cells(features)
        with track("Finding neighbours", len(cells)) as advance:
            for members, queries in cells:
                targets = unit(features[members])
                for block in blocks(queries, len(members), at_least=128):
                    search(queries[block], members, targets)
                advance()
        # Rows whose cells were too small to hold k others start again, against everything.
        left = similarities[:, -1].isinf().nonzero()[:, 0]
        similarities[left] = -torch.inf
    targets = unit(features if len(left) else features[:0])
    with track("Finding neighbours", len(left)) as advance:
        for block in blocks(left, count, at_least=128):
            search(left[block], everything, targets)
            advance(block.stop - block.start)
    return indices, similarities


def compute_afresh(name: str, compute: Callable[[], Tensor]) -> Tensor:
    return compute()


def remembered_neighbours(features: Callable[[], Tensor], k: int, limit: int, remember: Remember) -> Tensor:
    """The neighbours' indices, under the one name that selection and label propagation share."""

    def compute() -> Tensor:
        return nearest_neighbours(features(), k, limit)[0].int()

    return remember(f"neighbours-{k}-exact-to-{limit}-then-{CELLS_SEARCHED}-cells", compute)


def _largest(tile: Tensor, k: int, run: int = 64) -> tuple[Tensor, Tensor]:
    """`tile.topk(k)`. The k largest lie in the k runs with the largest maxima, which are quick to find."""
    whole = tile.shape[1] // run * run
    if whole < 4 * k * run:
        return tile.topk(k)
    runs = tile[:, :whole].unflatten(1, (-1, run)).amax(2).topk(k).indices
    rest = torch.arange(whole, tile.shape[1], device=tile.device).expand(len(tile), -1)
    places = torch.cat([(runs[..., None] * run + torch.arange(run, device=tile.device)).flatten(1), rest], 1)
    values, kept = tile.gather(1, places).topk(k)
    return values, places.gather(1, kept)


def _cells(features: Tensor) -> list[tuple[Tensor, Tensor]]:
    """Each cell's members, in ascending order, and the rows that search it."""
    rng, count = np.random.default_rng(0), isqrt(len(features))
    rows = torch.arange(len(features), device=features.device)
    sample = unit(features[sample_rows(rows, min(len(rows), 64 * count), rng)])
    centres, _ = kmeans(sample, count, rng, iterations=10)
    searched, bias = min(CELLS_SEARCHED, count), -squared_norms(centres) / 2
    nearest = rows.new_empty(len(rows), searched)
    for block in blocks(rows, count):
        nearest[block] = inner(unit(features[block]), centres, bias).topk(searched).indices
    members, visits = Groups(nearest[:, 0], count).members(), Groups(nearest.flatten(), count).members()
    return [(own, visit // searched) for own, visit in zip(members, visits, strict=True) if len(own)]


def smooth(features: Tensor, neighbours: Tensor, rows: Tensor, steps: int, share: float) -> Tensor:
    """Diffuse the unit-length features over the graph, and return those of `rows`, not yet rescaled.

    A step mixes a row's original features with `share` of the mean over its edges, outgoing and incoming.
    """
    count, k = neighbours.shape
    if not k:
        return features[rows]
    incoming = Groups(neighbours.flatten(), count)
    sources, starts = (
        incoming.order.floor_divide_(k).to(neighbours.dtype),
        incoming.starts.to(neighbours.dtype),
    )
    per_edge = (share / (incoming.sizes + k))[:, None]
    del incoming
    lengths = squared_norms(features).sqrt_().clamp_(min=1e-12)[:, None]
    smoothed = features.new_empty(len(rows), features.shape[1])
    with track("Smoothing", features.shape[1]) as advance:
        for columns in spans(features.shape[1], COLUMNS):
            current = original = features[:, columns] / lengths
            for _ in range(steps):
                total = embedding_bag(neighbours, current, mode="sum")
                total += embedding_bag(sources, current, starts, mode="sum")
                current = total.mul_(per_edge).add_(original, alpha=1 - share)
            smoothed[:, columns] = current[rows]
            advance(columns.stop - columns.start)
    return smoothed
