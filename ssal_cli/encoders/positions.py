"""A vision transformer's position table for images smaller than it was trained on. Our own design.

Resampling the table to a coarse grid gives vectors that the network has never seen, which costs several
points. So the small table is fitted until the network gives the features that it gives at full size.
The images for this are drawn, so the result depends on no user's data and serves every project.
"""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from ssal_cli.common.cache import remembered_array
from ssal_cli.encoders.pixels import resizing

SHIPPED = Path(__file__).with_name("fitted")
"""Tables of the default encoders, named by key. `scripts/fit_positions.py` makes them."""


def stored_table(key: str, fit: Callable[[], np.ndarray]) -> np.ndarray:
    """The table that comes with ssal for these very weights, or else one that is fitted once and cached."""
    shipped = SHIPPED / f"{key}.npy"
    return np.load(shipped) if shipped.is_file() else remembered_array(f"positions/{key}.npz", fit)


def resampled(table: np.ndarray, prefix: int, side: int, margin: float = 0) -> np.ndarray:
    """For a grid of this side, as timm resamples it. The first `prefix` tokens have no place in the grid."""
    before = round((table.shape[1] - prefix) ** 0.5)
    kept = slice(round(margin * before), before - round(margin * before))
    grid = table[0, prefix:].reshape(before, before, -1)[kept, kept]
    matrix = resizing(len(grid), side, antialias=True)
    grid = matrix @ np.tensordot(matrix, grid, 1)
    return np.concatenate([table[:, :prefix], grid.reshape(1, side**2, -1)], 1)
