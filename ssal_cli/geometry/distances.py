"""Inner products and squared distances, in tiles."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations_with_replacement
from math import isqrt
from typing import Self

import torch
from torch import Tensor

from ssal_cli.compute.devices import inner

TILE = {"cpu": 1 << 20, "cuda": 1 << 26}
"""Entries in a tile: few enough to stay in a processor's cache, or enough to keep a GPU busy."""


def spans(count: int, size: int) -> Iterator[slice]:
    return (slice(start, min(start + size, count)) for start in range(0, count, size))


def blocks(rows: Tensor, width: int, at_least: int = 1) -> Iterator[slice]:
    """Runs of `rows` that fill a tile, when each row needs `width` entries."""
    return spans(len(rows), max(at_least, TILE[rows.device.type] // max(width, 1)))


def tiles(rows: Tensor, columns: Tensor) -> Iterator[tuple[slice, slice]]:
    """Cover every pair of a row and a column once."""
    side = isqrt(TILE[rows.device.type])
    for across in spans(len(columns), side):
        for down in blocks(rows, across.stop - across.start):
            yield down, across


def upper_tiles(rows: Tensor) -> Iterator[tuple[slice, slice]]:
    """The square tiles on and above the diagonal, which is enough for a symmetric quantity."""
    return combinations_with_replacement(spans(len(rows), isqrt(TILE[rows.device.type])), 2)


def unit(features: Tensor) -> Tensor:
    return torch.nn.functional.normalize(features, dim=1)


def squared_norms(features: Tensor) -> Tensor:
    return torch.linalg.vector_norm(features, dim=1).square()


def row_maxima(tile: Tensor) -> tuple[Tensor, Tensor]:
    """Each row's largest entry and its first position. NumPy's search is vectorised; torch's is not."""
    where = torch.from_numpy(tile.numpy().argmax(1)) if tile.is_cpu else tile.argmax(1)
    return tile.gather(1, where[:, None])[:, 0], where


def best_match(points: Tensor, centres: Tensor, bias: Tensor | None = None) -> tuple[Tensor, Tensor]:
    """For each point, the largest `point . centre + bias` and the centre that gives it."""
    values = points.new_empty(len(points))
    matches = torch.empty_like(values, dtype=torch.int64)
    for block in blocks(points, len(centres), at_least=128):
        values[block], matches[block] = row_maxima(inner(points[block], centres, bias))
    return values, matches


def claim(centres: Tensor, points: Tensor, taken: Tensor) -> Tensor:
    """Let each centre in turn take the most similar point that is not yet taken."""
    penalty = points.new_zeros(len(points)).index_fill_(0, taken, -torch.inf)
    claimed = [taken[:0]]
    for block in blocks(centres, len(points), at_least=64):
        for similarities in inner(centres[block], points):
            claimed.append((similarities + penalty).argmax(0, keepdim=True))
            penalty.index_fill_(0, claimed[-1], -torch.inf)
    return torch.cat(claimed)


@dataclass(frozen=True)
class Space:
    """Points, each the outer product of its rows in `factors`. The products are never formed."""

    factors: tuple[Tensor, ...]
    norms: Tensor
    """Squared lengths."""

    @classmethod
    def of(cls, *factors: Tensor) -> Self:
        return cls(factors, torch.stack([squared_norms(factor) for factor in factors]).prod(0))

    def __getitem__(self, rows: Tensor | slice) -> Self:
        return type(self)(tuple(factor[rows] for factor in self.factors), self.norms[rows])

    def distances(self, other: Self) -> Tensor:
        """Squared, between all pairs: for sets that are small enough."""
        return self._closeness(other).mul_(-2).add_(self.norms[:, None]).clamp_(min=0)

    def nearest(self, other: Self) -> Tensor:
        """The squared distance from each point to the nearest of `other`, infinite if there is none."""
        best = torch.full_like(self.norms, -torch.inf)
        for down, across in tiles(self.norms, other.norms):
            best[down].clamp_(min=self[down]._closeness(other[across]).amax(1))
        return best.mul_(-2).add_(self.norms).clamp_(min=0)

    def _closeness(self, other: Self) -> Tensor:
        """`a . b - |b|^2 / 2`, which ranks the points b as their distance from a does."""
        tile = inner(self.factors[0], other.factors[0])
        for mine, theirs in zip(self.factors[1:], other.factors[1:], strict=True):
            tile *= inner(mine, theirs)
        return tile.sub_(other.norms, alpha=0.5)
