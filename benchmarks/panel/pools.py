"""The pools that the panel makes of a data set."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from benchmarks.panel.data import Images
from ssal_cli.learner import Learner

LEAST_DOMINANT, MOST_DOMINANT, LEAST_RARE = 450, 900, 20
SKEWED_TEST = 2000


@dataclass
class Case:
    pool: Images
    test: Images
    classes: int
    """Foreign images have this number as their class."""

    @cached_property
    def learner(self) -> Learner:
        return Learner(self.pool.features.clone())

    def examples(self, count: int, seed: int) -> Tensor:
        """Random images of each class, as from example folders, and never more than half of a class."""
        order = _shuffled(len(self.pool.truth), seed)
        members = [order[self.pool.truth[order] == each] for each in range(self.classes)]
        return torch.cat([rows[: min(count, max(1, len(rows) // 2))] for rows in members])


def plain(pool: Images, test: Images) -> Case:
    return Case(pool, test, int(max(pool.truth.max(), test.truth.max())) + 1)


def skewed(pool: Images, test: Images, seed: int, rare_classes: int, rare_share: float) -> Case:
    """One class fills the pool and the test set. Where none is large enough, the largest are merged."""
    sizes = pool.truth.bincount()
    by_size = _shuffled(len(sizes), seed)
    by_size = by_size[sizes[by_size].argsort(descending=True, stable=True)]
    merged = int((sizes[by_size].cumsum(0) < LEAST_DOMINANT).sum()) + 1
    rest = by_size[merged:][sizes[by_size[merged:]] >= LEAST_RARE]
    rare = rest[_shuffled(len(rest), seed)[:rare_classes]]
    renamed = torch.full_like(sizes, -1).index_fill_(0, by_size[:merged], 0)
    renamed[rare] = torch.arange(1, len(rare) + 1)
    pool, test = (Images(each.features, renamed[each.truth]) for each in (pool, test))
    ratio = rare_share / (1 - rare_classes * rare_share)
    dominant = min(int((pool.truth == 0).sum()), MOST_DOMINANT)
    return Case(
        _taking(pool, [dominant] + [round(ratio * dominant)] * rare_classes, seed),
        _taking(test, [SKEWED_TEST] + [round(ratio * SKEWED_TEST)] * rare_classes, seed),
        rare_classes + 1,
    )


def two_classes(images: Images, large: int, rare: int, seed: int) -> Case:
    """500 images of one class and 10 of another. It is tested on the other images of both."""
    order = _shuffled(len(images.truth), seed)
    first, second = (order[images.truth[order] == each] for each in (large, rare))
    images = Images(images.features, (images.truth == rare).long())
    pool, test = torch.cat([first[:500], second[:10]]), torch.cat([first[500:], second[10:]])
    return Case(images.only(pool), images.only(test), 2)


def with_foreign(known: Case, foreign: Case, seed: int) -> Case:
    """A third of the pool and of the test set are images of another data set."""

    def mixed(own: Images, other: Images, may_shrink: bool) -> Images:
        if may_shrink:
            own = own.only(_shuffled(len(own.truth), seed)[: 2 * len(other.truth)])
        other = other.only(_shuffled(len(other.truth), seed)[: len(own.truth) // 2])
        truth = torch.cat([own.truth, torch.full_like(other.truth, known.classes)])
        return Images(torch.cat([own.features, other.features]), truth).only(_shuffled(len(truth), seed))

    return Case(mixed(known.pool, foreign.pool, True), mixed(known.test, foreign.test, False), known.classes)


def _taking(images: Images, counts: list[int], seed: int) -> Images:
    """That many of each class, in random order. Only a test set is ever short, and repeats its images."""
    order = _shuffled(len(images.truth), seed)
    members = [order[images.truth[order] == each] for each in range(len(counts))]
    rows = torch.cat(
        [own[torch.arange(count) % len(own)] for own, count in zip(members, counts, strict=True)]
    )
    return images.only(rows[_shuffled(len(rows), seed)])


def _shuffled(count: int, seed: int) -> Tensor:
    return torch.randperm(count, generator=torch.Generator().manual_seed(seed))
