"""Drawing an audit across the predicted classes, and weighing several audits back to the pool."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

EVEN_PART = 0.5
"""Of an audit, split evenly among the classes. The rest follows their sizes, so that an interval for the
overall accuracy never needs more than twice the images of a uniform draw."""


def draw(
    classes: np.ndarray, confidence: np.ndarray, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Rows in random order, and the chance that each had. Every row has some, however many the classes."""
    _, strata, sizes = np.unique(classes, return_inverse=True, return_counts=True)
    wishes = EVEN_PART / len(sizes) + (1 - EVEN_PART) * sizes / sizes.sum()
    whole = np.zeros(len(sizes), bool)
    while not whole.all():  # A class that is drawn whole leaves the rest of its part to the others.
        parts = wishes * (count - sizes[whole].sum()) / wishes[~whole].sum()
        if not (parts >= sizes)[~whole].any():
            break
        whole |= parts >= sizes
    chances = np.where(whole, 1, parts / sizes)[strata]

    # Even steps along each class's confidences spread the draw over easy and hard images. The jitter
    # keeps them from falling in step with a pattern in the files' order.
    order = np.lexsort((confidence + rng.normal(0, 0.02, len(strata)), strata))
    ends = np.cumsum(chances[order])
    rows = order[np.searchsorted(ends[:-1], rng.uniform(0.0001, 0.9999) + np.arange(count))]
    rows = rng.permutation(rows)
    return rows, chances[rows]


class Audit(NamedTuple):
    """One audit, as far as it is answered. The masks and rows are of all images that audits are about."""

    rows: np.ndarray
    chances: np.ndarray
    covered: np.ndarray
    """The images that the project had at the time."""
    known: np.ndarray
    """Those of them that could not be drawn, since they had their answer or were in an earlier audit."""


def combined_weights(audits: Sequence[Audit], images: int) -> np.ndarray:
    """For each image, how many it stands for.

    Each audit alone describes all that it covers: a known image stands for itself, and the drawn ones for
    the rest (Des Raj's estimator). So a small class that one audit has used up is not missed in the next.
    An image's weights are averaged over the audits that cover it, by their numbers of answers.
    """
    weights, answers = np.zeros(images), np.zeros(images)
    for audit in audits:
        if len(audit.rows):
            own, inverse = (audit.known & audit.covered).astype(float), 1 / audit.chances
            own[audit.rows] = inverse / inverse.sum() * (audit.covered.sum() - own.sum())
            weights += len(audit.rows) * own
            answers += len(audit.rows) * audit.covered
    return weights / np.maximum(answers, 1)


def shuffled(ids: np.ndarray) -> np.ndarray:
    """Always alike, so that the runs on one pool are sampled on the same images."""
    return np.random.default_rng(0).permutation(ids)
