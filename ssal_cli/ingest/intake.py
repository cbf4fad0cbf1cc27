"""Taking a source's images into a project."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from pathlib import Path
from typing import Literal

import numpy as np

from ssal_cli.common.errors import UsageError
from ssal_cli.common.progress import note, warn
from ssal_cli.project.hdf5 import write_arrays
from ssal_cli.project.images import Part
from ssal_cli.project.state import State
from ssal_cli.sources.base import Split
from ssal_cli.sources.decode import Decoding
from ssal_cli.sources.features import FeatureSplit
from ssal_cli.sources.scan import Scan, scan, stored_decoding

MAX_IMAGES = 5_000_000
UNREADABLE_SHOWN = 20


@dataclass
class Intake:
    """One split's usable images, ready to be stored. An id is the image's row in the source."""

    source: str
    split: str
    ids: np.ndarray
    paths: list[str]
    labels: list[str | None]
    columns: dict[str, np.ndarray]
    root: Path | None = None
    unreadable: dict[str, str] = field(default_factory=dict)

    def without(self, dropped: np.ndarray) -> "Intake":
        return replace(
            self,
            ids=self.ids[~dropped],
            paths=list(compress(self.paths, ~dropped)),
            labels=list(compress(self.labels, ~dropped)),
            columns={name: column[~dropped] for name, column in self.columns.items()},
        )

    def store(self, folder: Path, role: Literal["pool", "test"], file: str) -> Part:
        write_arrays(folder / file, {"ids": self.ids, "paths": self.paths, **self.columns})
        root = str(self.root) if self.root else None
        return Part(
            file=file,
            role=role,
            source=self.source,
            split=self.split,
            root=root,
            count=len(self.ids),
            unreadable=self.unreadable,
        )


def choose_rows(
    labels: list[str | None],
    labeled_only: bool,
    size: int | None = None,
    seed: int = 0,
    without: np.ndarray | None = None,
) -> np.ndarray:
    rows = np.flatnonzero([label is not None or not labeled_only for label in labels])
    if len(rows) < len(labels):
        warn(f"{len(labels) - len(rows):,} images have no label in the source and are left out.")
    if without is not None:
        rows = np.setdiff1d(rows, without)
    if size is not None and size < len(rows):
        rows = np.sort(np.random.default_rng([seed, 0]).choice(rows, size, replace=False))
    if len(rows) > MAX_IMAGES:
        raise UsageError(f"{len(rows):,} images are over the limit of {MAX_IMAGES:,}. Use --pool-size.")
    return rows


def decoding_of(state: State) -> Decoding:
    if state.side is None:
        raise UsageError("This project has ready-made features and no images.")
    return stored_decoding(state.side, state.white)


def take_images(
    source: str, name: str, split: Split, rows: np.ndarray, decoding: Decoding, may_be_empty: bool = False
) -> Intake:
    found = scan(split, rows.tolist(), decoding)
    unreadable = dict(sorted(found.unreadable.items()))
    warn_skipped(unreadable)
    if not (found.rows or may_be_empty):
        raise UsageError(f"{source} has no readable image.")
    if split.root:
        _describe(found, decoding)
    paths, labels = [split.names[row] for row in found.rows], [split.labels[row] for row in found.rows]
    columns = {"digests": np.array(found.digests, np.uint64), "stamps": np.array(found.stamps, np.int64)}
    return Intake(
        source, name, np.array(found.rows, np.int64), paths, labels, columns, split.root, unreadable
    )


def warn_skipped(reasons: dict[str, str]) -> None:
    for path, reason in list(reasons.items())[:UNREADABLE_SHOWN]:
        warn(f"Skipped {path}: {reason}.")
    if len(reasons) > UNREADABLE_SHOWN:
        warn(f"Skipped {len(reasons) - UNREADABLE_SHOWN:,} more.")


def _describe(found: Scan, decoding: Decoding) -> None:
    if set(found.modes) - {"RGB"}:
        note("Kinds of image: " + "; ".join(f"{count:,} {kind}" for kind, count in found.modes.most_common()))
    for names, what in (
        (found.blank, "are almost one flat grey"),
        (found.clipped, f"are mostly at or above {decoding.white:g}, this project's value for white"),
    ):
        if names:
            warn(f"{len(names):,} images, such as {min(names)}, {what}.")


def duplicates(digests: np.ndarray, paths: Sequence[str]) -> list[list[str]]:
    """The paths in each group of images with the same content."""
    values, counts = np.unique(digests, return_counts=True)
    groups: dict[int, list[str]] = {}
    for row in np.flatnonzero(np.isin(digests, values[counts > 1])).tolist():
        groups.setdefault(int(digests[row]), []).append(paths[row])
    return list(groups.values())


def in_folders(paths: Sequence[str], folders: Sequence[str]) -> np.ndarray:
    starts = tuple(f"{folder}/" for folder in folders)
    return np.array([path.startswith(starts) for path in paths], bool)


def take_features(source: str, name: str, split: FeatureSplit, rows: np.ndarray) -> Intake:
    features = split.features if len(rows) == len(split.features) else split.features[rows]
    digests = np.frombuffer(b"".join(hashlib.sha256(row).digest()[:8] for row in features), "<u8")
    paths, labels = [f"row/{row}" for row in rows.tolist()], [split.labels[row] for row in rows.tolist()]
    return Intake(source, name, rows, paths, labels, {"features": features, "digests": digests})
