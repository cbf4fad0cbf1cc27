"""Taking a source's images into a project."""

import hashlib
import math
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from pathlib import Path
from typing import Literal

import numpy as np

from ssal_cli.common.errors import UsageError
from ssal_cli.common.files import written_aside
from ssal_cli.ingest.findings import describe, warn_skipped
from ssal_cli.project.hdf5 import write_arrays
from ssal_cli.project.images import Part
from ssal_cli.project.part_file import DIGESTS
from ssal_cli.project.state import State
from ssal_cli.sources.base import Split
from ssal_cli.sources.decode import Decoding
from ssal_cli.sources.features import FeatureSplit
from ssal_cli.sources.scan import Extent, Scan, scan, survey

MAX_IMAGES = 5_000_000


@dataclass
class Intake:
    """One split's usable images, ready to be stored. An id is the image's row in the source."""

    source: str
    split: str
    ids: np.ndarray
    paths: list[str]
    labels: list[str | None]
    columns: dict[str, np.ndarray]
    """Digests, and stamps or features, with a row for each id."""
    root: Path | None = None
    unreadable: dict[str, str] = field(default_factory=dict)
    archive: Path | None = None

    def without(self, dropped: np.ndarray) -> "Intake":
        return replace(
            self,
            ids=self.ids[~dropped],
            paths=list(compress(self.paths, ~dropped)),
            labels=list(compress(self.labels, ~dropped)),
            columns={name: column[~dropped] for name, column in self.columns.items()},
        )

    def store(self, folder: Path, role: Literal["pool", "test"], file: str) -> Part:
        """Write the list of images to `file`. An archive of them is moved beside it."""
        write_arrays(folder / file, {"ids": self.ids, "paths": self.paths, **self.columns})
        root, archive = str(self.root) if self.root else None, None
        if self.archive:
            archive = Path(file).with_suffix(".zip").as_posix()
            with written_aside(folder / archive) as aside:
                shutil.move(self.archive, aside)
        return Part(
            file=file,
            role=role,
            source=self.source,
            split=self.split,
            root=root,
            archive=archive,
            count=len(self.ids),
            unreadable=self.unreadable,
        )


def extent_of(state: State) -> Extent:
    if state.side is None:
        raise UsageError("This project has ready-made features and no images.")
    return Extent(state.side, state.white)


def decoding_of(state: State) -> Decoding:
    return extent_of(state).decoding


def take_images(source: str, name: str, split: Split, rows: np.ndarray, decoding: Decoding) -> Intake:
    """Under a decoding that is settled, as for a test set or for images to predict."""
    found = scan(split, rows.tolist(), decoding)
    return require_images(intake_of(source, name, split, found, decoding.white))


def scan_first(split: Split, rows: np.ndarray, seconds: float = math.inf) -> tuple[Scan, Extent]:
    """A project's first images, which decide how all are decoded."""
    guess = survey(split, rows)
    found = scan(split, rows.tolist(), guess.decoding, seconds)
    return rescanned(split, rows, found, guess, found.extent), found.extent


def rescanned(split: Split, rows: np.ndarray, found: Scan, before: Extent, after: Extent) -> Scan:
    """The scan again, if its images need another scale, under which they may look blank or dark.

    Under another size they are only decoded again when they are needed.
    """
    if after.white == before.white:
        return found
    return scan(split, rows[: found.tried].tolist(), after.decoding)


def intake_of(source: str, name: str, split: Split, found: Scan, white: float) -> Intake:
    """In the source's order. The user is told what was left out, and what looks wrong."""
    order = np.argsort(found.rows)
    rows, facts = found.rows[order], found.facts[order]
    paths, labels = [split.names[row] for row in rows.tolist()], [split.labels[row] for row in rows.tolist()]
    warn_skipped(found.unreadable)
    if split.root or split.archive:
        describe(paths, facts, white)
    columns = {key: column[order] for key, column in file_columns(found).items()}
    return Intake(source, name, rows, paths, labels, columns, split.root, found.unreadable, split.archive)


def file_columns(found: Scan) -> dict[str, np.ndarray]:
    """What a catalog keeps of a scan."""
    return {name: found.facts[name.removesuffix("s")] for name in DIGESTS} | {"stamps": found.stamps}


def require_images(intake: Intake) -> Intake:
    if not intake.paths:
        raise UsageError(f"{intake.source} has no readable image.")
    return intake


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
    columns = {"features": features, "digests": digests, "pixel_digests": digests}
    return Intake(source, name, rows, paths, labels, columns)
