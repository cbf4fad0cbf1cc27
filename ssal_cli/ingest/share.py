"""A test set for a source that has none, cut off before any run starts."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from ssal_cli.common.errors import UsageError

SHARE, MOST_IMAGES = 0.2, 10_000
SHARE_SEED = 0
"""Never a run's own seed, so that all runs are scored on the same images."""


def share_rows(labels: Sequence[str | None]) -> np.ndarray:
    """The same random share of each class. A class of one or two images stays whole in the pool."""
    by_class = defaultdict(list)
    for row in np.random.default_rng([SHARE_SEED, 2]).permutation(len(labels)).tolist():
        if labels[row] is not None:
            by_class[labels[row]].append(row)
    share = min(SHARE, MOST_IMAGES / sum(map(len, by_class.values())))
    cut = [
        row for rows in by_class.values() if len(rows) > 2 for row in rows[: max(1, round(share * len(rows)))]
    ]
    if not cut:
        raise UsageError("The source has too few images to cut off a test set. Name one with --test.")
    return np.sort(cut)
