"""Bringing a project up to date with a folder: new, moved, changed and missing files. No id ever changes."""

import os
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ssal_cli.commands.status import status, with_duplicates
from ssal_cli.common.errors import UsageError
from ssal_cli.common.progress import warn
from ssal_cli.ingest.intake import MAX_IMAGES, Intake, decoding_of, in_folders, take_images, warn_skipped
from ssal_cli.project.catalog import Catalog
from ssal_cli.project.hdf5 import read_array, read_texts, write_arrays
from ssal_cli.project.images import ImagesChanged, Part
from ssal_cli.project.store import Project
from ssal_cli.sources.base import file_split, read_file
from ssal_cli.sources.decode import UnreadableImage, digest_of
from ssal_cli.sources.locate import open_files
from ssal_cli.sources.stamps import stamp_of

MOVE_SAMPLE = 64


def add(project: Project, path: Path) -> dict[str, Any]:
    with project.writing():
        state, decoding = project.state, decoding_of(project.state)
        offered = open_files(path)
        assert offered.root
        parts = [_follow(project, part, offered.root) for part in state.parts]
        ledger = _Ledger(project.folder, parts, state.gone)
        files = [ledger.shown(offered.root, name) for name in offered.names]
        unknown = [name for name in dict.fromkeys(files) if not ledger.untouched(name)]
        split = file_split(ledger.root, unknown, [None] * len(unknown))
        found = take_images(str(path.resolve()), "pool", split, np.arange(len(unknown)), decoding, True)
        tested = np.isin(
            found.columns["digests"], project.catalog("test").digests if state.count("test") else []
        )
        if tested.any():
            warn(f"{tested.sum():,} images are in the test set, and are left out of the pool.")
        new = ledger.recognise(found.without(tested))

        lost = ledger.lost_under(path.resolve() if path.is_dir() else None, set(files))
        back = [image for image in ledger.found if image in state.gone]
        if state.simulation and parts != state.parts:
            new = new.without(np.ones(len(new.ids), bool))  # Those that `init` left out.
        if state.simulation and (new.paths or lost):
            raise UsageError(
                "A simulation's images are fixed. `add` can only follow its folder when that moves."
            )
        if len(ledger.ids) + len(new.ids) > MAX_IMAGES:
            raise UsageError(f"A project can hold {MAX_IMAGES:,} images.")
        warn_skipped(
            dict.fromkeys(lost.values(), "it is missing or has changed, so its id and label are set aside")
        )

        new.ids = max(ledger.ids) + 1 + np.arange(len(new.ids))
        stored = ledger.store(f"images/{state.events}", new, set(unknown))
        moved = ledger.moved + sum(
            a.count for a, b in zip(state.parts, parts, strict=True) if a.root != b.root
        )
        if stored != state.parts or lost or back:
            project.commit(
                ImagesChanged(
                    source=stored[0].source,
                    parts=stored,
                    gone=list(lost),
                    back=back,
                    held=_held(project, stored),
                )
            )
        changes = {"added": len(new.ids), "moved": moved, "set_aside": len(lost), "restored": len(back)}
        return with_duplicates(project, status(project) | changes)


def _follow(project: Project, part: Part, root: Path) -> Part:
    """The part under its new root, if its files are now there."""
    if not part.root or Path(part.root).resolve() == root:
        return part
    file, step = project.folder / part.file, max(1, part.count // MOVE_SAMPLE)
    sample = list(
        zip(read_texts(file, "paths")[::step], read_array(file, "digests")[::step].tolist(), strict=True)
    )

    def present(folder: Path) -> int:
        def intact(name: str, digest: int) -> bool:
            try:
                return digest_of(read_file(folder, name)) == digest
            except UnreadableImage:
                return False

        return sum(intact(name, digest) for name, digest in sample if not Path(name).is_absolute())

    there = present(root)
    if there > len(sample) / 2 and there >= present(Path(part.root)):
        source = part.source.replace(part.root, str(root), 1)
        return part.model_copy(update={"root": str(root), "source": source})
    return part


def _held(project: Project, parts: list[Part]) -> list[int]:
    """New images of the held-out folders, and copies that would otherwise lie on both sides."""
    state = project.state
    if not state.held_folders:
        return []
    ever = Catalog(project.folder, [part for part in parts if part.role == "pool"])
    fresh = ever.ids > project.catalog("ever").ids[-1]
    trains = np.isin(ever.digests, project.pool.digests)
    held = np.isin(ever.ids, list(state.held)) | (
        fresh & ~trains & in_folders(ever.paths, state.held_folders)
    )
    return ever.ids[fresh & np.isin(ever.digests, ever.digests[held])].tolist()


class _Ledger:
    """Every image that the pool ever had, and where its file is."""

    def __init__(self, folder: Path, parts: list[Part], gone: Collection[int]) -> None:
        self._folder, self._parts = folder, parts
        self._pools = [part for part in parts if part.role == "pool"]
        self._catalog = catalog = Catalog(folder, self._pools)
        self.root = Path(self._pools[0].root or "/").resolve()
        self.ids, self._stamps = catalog.ids.tolist(), catalog.stamps.copy()
        self._paths = [
            self.shown(self.root, path) if catalog.file(row) else path
            for row, path in enumerate(catalog.paths)
        ]
        self._rows = {path: row for row, path in enumerate(self._paths) if self.ids[row] not in gone}
        self._before = list(self._paths)
        self.found: list[int] = []
        self.moved = 0

    def shown(self, root: Path, name: str) -> str:
        """One spelling for each file: relative to the first folder if it lies there, else absolute."""
        return os.path.normpath(root / name).removeprefix(f"{self.root}/")

    def untouched(self, path: str) -> bool:
        return path in self._rows and stamp_of(self.root / path) == self._stamps[self._rows[path]]

    def recognise(self, found: Intake) -> Intake:
        """Give files their old ids by content, first in place and then anywhere. Returns the rest."""
        digests, stamps = found.columns["digests"].tolist(), found.columns["stamps"]
        suspects = np.flatnonzero(np.isin(self._catalog.digests, found.columns["digests"])).tolist()
        in_place = {(self._paths[row], int(self._catalog.digests[row])): row for row in suspects}
        rows = [in_place.pop(key, None) for key in zip(found.paths, digests, strict=True)]
        faults = self._catalog.faults(in_place.values())
        homeless: dict[int, list[int]] = {}
        for (_, digest), row in in_place.items():
            if self.ids[row] in faults:
                homeless.setdefault(digest, []).append(row)
        for place, path in enumerate(found.paths):
            if rows[place] is None and homeless.get(digests[place]):
                rows[place] = homeless[digests[place]].pop(0)
                self.moved += 1
            if (known := rows[place]) is not None:
                self._paths[known], self._stamps[known] = path, stamps[place]
                self.found.append(self.ids[known])
        return found.without(np.array([row is not None for row in rows], bool))

    def lost_under(self, folder: Path | None, files: set[str]) -> dict[int, str]:
        """Images elsewhere are left alone: their drive may only be unplugged."""
        start, found = f"{folder}/", set(self.found)
        rows = [
            row
            for path, row in self._rows.items()
            if self.ids[row] not in found and (path in files or str(self.root / path).startswith(start))
        ]
        faults = self._catalog.faults(rows)
        return {self.ids[row]: self._paths[row] for row in rows if self.ids[row] in faults}

    def store(self, stem: str, new: Intake, rescanned: set[str]) -> list[Part]:
        """Write a new file for each part that differs, and return the parts as they now are."""
        parts, start = [], 0
        for number, part in enumerate(self._pools):
            rows, start = slice(start, start + part.count), start + part.count
            root = Path(part.root or "/").resolve()
            still = {
                name: why for name, why in part.unreadable.items() if self.shown(root, name) not in rescanned
            }
            part = part.model_copy(update={"unreadable": still | (new.unreadable if number == 0 else {})})
            if (
                self._paths[rows] != self._before[rows]
                or (self._stamps[rows] != self._catalog.stamps[rows]).any()
            ):
                part.file = f"{stem}-{number}.h5"
                columns = {"ids": self._catalog.ids, "digests": self._catalog.digests, "stamps": self._stamps}
                paths = _relative(self.root, self._paths[rows], root)
                write_arrays(
                    self._folder / part.file,
                    {key: each[rows] for key, each in columns.items()} | {"paths": paths},
                )
            parts.append(part)
        if new.paths:
            # A folder of its own is its own root, so that it can move too.
            source = Path(new.source)
            root = source if source.is_dir() and not source.is_relative_to(self.root) else self.root
            root = root if self._pools[0].root else (source if source.is_dir() else source.parent)
            spelled = next(
                (part.root for part in parts if part.root and Path(part.root).resolve() == root), root
            )
            new = replace(new, root=Path(spelled), paths=_relative(self.root, new.paths, root), unreadable={})
            parts.append(new.store(self._folder, "pool", f"{stem}-new.h5"))
        tests = [part for part in self._parts if part.role == "test"]
        # The order of before, so that an add that finds nothing records nothing.
        count = next((place for place, part in enumerate(self._parts) if part.role == "test"), 0)
        return [*parts[:count], *tests, *parts[count:]]


def _relative(root: Path, paths: list[str], folder: Path) -> list[str]:
    return [str(root / path).removeprefix(f"{folder}/") for path in paths]
