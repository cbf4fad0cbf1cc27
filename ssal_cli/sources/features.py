"""Ready-made features in an .npz file."""

import zipfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ssal_cli.common.errors import UsageError


@dataclass
class FeatureSplit:
    features: np.ndarray
    labels: list[str | None]


def is_features(source: str) -> bool:
    return source.lower().endswith(".npz")


def checked_features(features: np.ndarray, what: str) -> np.ndarray:
    """As float32. `what` names them in an error."""
    if features.ndim != 2 or not features.size or features.dtype.kind not in "fiu":
        raise UsageError(f"{what} must be N x d numbers, not {features.shape} {features.dtype}.")
    with np.errstate(over="ignore", invalid="ignore"):
        features = np.ascontiguousarray(features, np.float32)
        broken = np.flatnonzero(~np.isfinite(np.einsum("ij,ij->i", features, features)))
    if len(broken):
        raise UsageError(f"{what} must be finite, and {len(broken)} rows are not; the first is {broken[0]}.")
    return features


def read_features(path: Path) -> tuple[FeatureSplit, FeatureSplit | None]:
    """The pool and the test set."""
    try:
        with np.load(path, allow_pickle=False) as arrays:
            pool = _split(arrays, "", path)
            test = _split(arrays, "test_", path) if "test_embeddings" in arrays else None
    except (OSError, EOFError, TypeError, ValueError, zipfile.BadZipFile) as error:
        raise UsageError(f"{path} is not an .npz file of plain arrays: {error}") from None
    if test and test.features.shape[1] != pool.features.shape[1]:
        raise UsageError(f"In {path}, 'test_embeddings' and 'embeddings' differ in width.")
    return pool, test if test and any(test.labels) else None


def _split(arrays: np.lib.npyio.NpzFile, prefix: str, path: Path) -> FeatureSplit:
    key = f"{prefix}embeddings"
    if key not in arrays:
        raise UsageError(f"{path} has no array {key!r}; it has {', '.join(arrays) or 'none'}.")
    features = checked_features(arrays[key], f"In {path}, {key!r}")
    labels = arrays.get(f"{prefix}labels", np.full(len(features), -1))
    if labels.shape != (len(features),) or labels.dtype.kind not in "iu":
        raise UsageError(f"In {path}, '{prefix}labels' must be {len(features)} integers (-1 for no label).")
    return FeatureSplit(features, [str(label) if label >= 0 else None for label in labels.tolist()])
