"""Taking in a large folder bit by bit, so that labelling can begin at once.

Files are read in a random order, so the pool is a fair sample of the folder at every moment. Each image gets
the id that reading the folder at once would give it, whatever the chunks were.
"""

import math
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ssal_cli.common.errors import UsageError
from ssal_cli.common.progress import warn
from ssal_cli.ingest.draft import Draft
from ssal_cli.ingest.identify import identify_by_pixels, known_by_bytes
from ssal_cli.ingest.intake import Intake, extent_of, intake_of, require_images, rescanned, scan_first
from ssal_cli.ingest.parts import WAITING, commit_images, joined
from ssal_cli.ingest.reading import Sampling
from ssal_cli.project.hdf5 import read_array, texts_of, write_arrays
from ssal_cli.project.images import Created, ImagesChanged
from ssal_cli.project.store import Project
from ssal_cli.sources.base import Split, file_split
from ssal_cli.sources.scan import Extent, scan

FIRST_FILES, FIRST_SECONDS = 512, 3.0
CHUNK_FILES, CHUNK_SECONDS = 4096, 5.0


class Beginning(NamedTuple):
    """A folder's first images, and the files that are left for later."""

    draft: Draft
    waiting_ids: np.ndarray
    waiting_paths: list[str]

    def store(self, folder: Path, seed: int) -> Created:
        if self.waiting_paths:
            write_arrays(folder / WAITING, {"ids": self.waiting_ids, "paths": self.waiting_paths})
        return self.draft.store(folder, seed, waiting=len(self.waiting_paths))


def take_first(source: str, split: Split, seed: int) -> Beginning:
    """As many of the files as a few seconds allow."""
    rows, _ = Sampling().rows(split.labels)
    order = np.random.default_rng([seed, 3]).permutation(rows)
    found, extent = scan_first(split, order[:FIRST_FILES], FIRST_SECONDS)
    if not len(found.rows):
        found, extent = scan_first(split, order)
    images, rest = require_images(intake_of(source, "pool", split, found, extent.white)), order[found.tried :]
    return Beginning(
        Draft(source, [images], extent=extent), rest, [split.names[row] for row in rest.tolist()]
    )


def take_more(project: Project, seconds: float = CHUNK_SECONDS) -> int:
    """Read waiting files for about that long, without the project's lock. Returns how many are left."""
    _take(project, CHUNK_FILES, seconds)
    return project.state.waiting


def finish(project: Project) -> None:
    """Read all waiting files, so that a command works on the whole folder. Not in a read-only project."""
    state = project.state
    if not (state.waiting or known_by_bytes(project)):
        return
    try:
        project.require_writable()
    except OSError:
        if state.waiting:
            warn(
                f"{state.waiting:,} files have not been read yet, and are left out: the project is read-only."
            )
        return
    identify_by_pixels(project)
    while state.waiting:
        _take(project, state.waiting, math.inf)


def _take(project: Project, most: int, seconds: float) -> None:
    state = project.state
    with project.writing(publish=False):  # The list is deleted by whoever reads its last file.
        if not (waiting := state.waiting):
            return
        ids = read_array(project.folder / WAITING, "ids")[-waiting:][:most]
        paths = texts_of(read_array(project.folder / WAITING, "paths")[-waiting:][:most])
    first, before = state.parts[0], extent_of(state)
    root = Path(first.root or "")
    split, rows = file_split(root, paths, [None] * len(ids)), np.arange(len(ids))
    found = scan(split, rows.tolist(), before.decoding, seconds)
    if not (root.is_dir() and any(root.iterdir())):  # An unplugged drive may leave an empty folder.
        raise UsageError(
            f"{root} is missing or empty, with {waiting:,} files still to read. Put it back, or run "
            "`ssal add FOLDER` on the folder where it is now."
        )
    extent = _grown(before, found.extent)
    new = intake_of(first.source, "pool", split, rescanned(split, rows, found, before, extent), extent.white)

    with project.writing(publish=found.tried == waiting):
        taken_meanwhile = waiting - state.waiting
        if taken_meanwhile >= found.tried or state.parts[0].root != first.root:
            return
        new = new.without(new.ids < taken_meanwhile)
        new.ids = ids[new.ids]  # They were rows of the chunk.
        for path in paths[:taken_meanwhile]:
            new.unreadable.pop(path, None)
        _commit(project, new, _grown(extent_of(state), extent), waiting - found.tried)


def _commit(project: Project, new: Intake, extent: Extent, waiting: int) -> None:
    """The newest part absorbs those before it that are no larger, and in the end all of them."""
    parts, stem = project.state.parts, f"images/{project.state.events}"
    newest = new.store(project.folder, "pool", f"{stem}-new.h5")
    absorbed, count = 0, newest.count
    while absorbed < len(parts) and (parts[-1 - absorbed].count <= count or not waiting):
        count += parts[-1 - absorbed].count
        absorbed += 1
    if absorbed:
        newest = joined(project, [*parts[-absorbed:], newest], f"{stem}.h5")
    commit_images(
        project,
        ImagesChanged(
            newest=newest, absorbed=absorbed, side=extent.side, white=extent.white, waiting=waiting
        ),
    )


def _grown(before: Extent, found: Extent) -> Extent:
    return Extent(max(before.side, found.side), max(before.white, found.white))
