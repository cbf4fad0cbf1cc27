"""Finding near-duplicates, which say less about new images than their number suggests."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

NEAR = 0.3
"""Near-duplicates are closer than this part of the usual distance between images of their class."""
TIGHTEST = 1 / 3
"""A class's usual distance counts as at least this part of all classes', or it could be one whole burst."""
BLOCK, USUAL_SAMPLE = 2000, 100
"""Scored images are compared within blocks, in the order of their files, so that time grows linearly."""


class Bursts(NamedTuple):
    numbers: np.ndarray
    """For each scored image. Near-duplicates have the same."""
    like_training: np.ndarray
    """Whether an image of its burst is a near-duplicate of a training image."""


def find_bursts(
    features: np.ndarray, classes: Sequence[str], trained_features: np.ndarray, trained_classes: Sequence[str]
) -> Bursts:
    """From frozen features of unit length, and true classes: the frames of a burst share theirs."""
    count, points = len(features), np.concatenate([features, trained_features])
    codes = np.unique([*classes, *trained_classes], return_inverse=True)[1]
    members = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
    usual = np.array([_usual_distance(points, rows) for rows in members])
    overall = np.median(usual[usual > 0]) if usual.any() else 0
    limits = NEAR * np.where(usual > 0, usual.clip(TIGHTEST * overall, overall), overall)

    numbers, like_training = np.arange(count), np.zeros(count, bool)
    for rows, limit in zip(members, np.maximum(limits, 1e-5), strict=True):
        for block in _blocks(rows[rows < count]):
            near = points[block] @ points[block].T > 1 - limit
            np.fill_diagonal(near, True)
            for row, first in zip(block, block[near.argmax(1)], strict=True):
                numbers[row] = numbers[first]
            for trained in _blocks(rows[rows >= count]):
                like_training[block] |= (points[block] @ points[trained].T > 1 - limit).any(1)
    return Bursts(numbers, np.isin(numbers, numbers[like_training]))


def _usual_distance(points: np.ndarray, rows: np.ndarray) -> float:
    """The median cosine distance among the rows, or 0 if they are too few to tell."""
    if len(rows) < 3:
        return 0
    some = points[rows[:: len(rows) // USUAL_SAMPLE + 1]]
    return max(0, float(np.median(1 - (some @ some.T)[np.triu_indices(len(some), 1)])))


def _blocks(rows: np.ndarray) -> Iterator[np.ndarray]:
    return (rows[start : start + BLOCK] for start in range(0, len(rows), BLOCK))
