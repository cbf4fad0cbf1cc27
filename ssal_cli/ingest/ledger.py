"""Matching the files that are on disk now with the images that a project knows."""

import os
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import numpy as np

from ssal_cli.ingest.intake import Intake
from ssal_cli.project.catalog import Catalog
from ssal_cli.project.hdf5 import write_arrays
from ssal_cli.project.images import Part
from ssal_cli.project.part_file import FILE_COLUMNS
from ssal_cli.project.store import Project
from ssal_cli.sources.stamps import stamp_of


class Ledger:
    """Every image that the pool ever had, and where its file is. Only `store` writes anything.

    Each file has one spelling here: relative to the first source's folder if it lies there, else absolute.
    """

    def __init__(self, project: Project) -> None:
        self._folder, self._parts = project.folder, project.state.parts
        self._pools = [part for part in self._parts if part.role == "pool"]
        self.catalog = catalog = Catalog(project.folder, self._pools)
        self.root = _root_of(self._pools[0])
        self.ids: list[int] = catalog.ids.tolist()
        has_file = np.array([bool(part.root) for part in self._pools])[catalog.part_numbers]
        self.former_paths = [
            self.spelled(self.root, path) if is_file else path
            for path, is_file in zip(catalog.paths, has_file.tolist(), strict=True)
        ]
        self.paths = list(self.former_paths)
        self.columns = {name: catalog.column(name) for name in FILE_COLUMNS}
        self._rows = {
            path: row for row, path in enumerate(self.paths) if self.ids[row] not in project.state.gone
        }
        self.recognised: set[int] = set()
        """The rows whose files `recognise` has seen."""

    def spelled(self, root: Path, name: str) -> str:
        return _full(root, name).removeprefix(f"{self.root.as_posix()}/")

    def full(self, path: str) -> str:
        return _full(self.root, path)

    def untouched(self, path: str) -> bool:
        row = self._rows.get(path)
        return row is not None and stamp_of(self.root, path) == self.columns["stamps"][row]

    def moved_rows(self) -> list[int]:
        return [row for row in sorted(self.recognised) if self.paths[row] != self.former_paths[row]]

    def recognise(self, found: Intake) -> Intake:
        """Give files their old ids by their pixels, first in place and then anywhere. Returns the rest."""
        identities = found.columns["pixel_digests"].tolist()
        in_place = {(self.paths[row], identity): row for row, identity in self._lookalikes(found).items()}
        rows = [in_place.pop(key, None) for key in zip(found.paths, identities, strict=True)]

        faults = self.catalog.faults(in_place.values())
        homeless: dict[int, list[int]] = {}
        for (_, identity), row in in_place.items():
            if self.ids[row] in faults:
                homeless.setdefault(identity, []).append(row)

        for place, path in enumerate(found.paths):
            if rows[place] is None and (candidates := homeless.get(identities[place])):
                # Of several copies, the one of the same name is the one that moved here.
                namesakes = (row for row in candidates if Path(self.paths[row]).name == Path(path).name)
                rows[place] = chosen = next(namesakes, candidates[0])
                candidates.remove(chosen)
            if (known := rows[place]) is not None:
                self.recognised.add(known)
                self.paths[known] = path
                for name, column in self.columns.items():
                    column[known] = found.columns[name][place]
        return found.without(np.array([row is not None for row in rows], bool))

    def _lookalikes(self, found: Intake) -> dict[int, int]:
        """The rows that have the pixels or the bytes of a found file, each with that file's pixel digest."""
        rows: dict[int, int] = {}
        for name in ("pixel_digests", "file_digests"):
            own, theirs = self.columns[name], found.columns[name]
            identities = dict(zip(theirs.tolist(), found.columns["pixel_digests"].tolist(), strict=True))
            rows |= {row: identities[int(own[row])] for row in np.flatnonzero(np.isin(own, theirs)).tolist()}
        return dict(sorted(rows.items()))

    def lost(self, folder: Path | None, offered: Collection[str]) -> dict[int, str]:
        """By id, the missing and changed files among the offered ones and in the folder.

        Images elsewhere are left alone: their drive may only be unplugged.
        """
        start = f"{folder and folder.as_posix()}/"
        rows = [
            row
            for path, row in self._rows.items()
            if row not in self.recognised and (path in offered or self.full(path).startswith(start))
        ]
        faults = self.catalog.faults(rows)
        return {self.ids[row]: self.paths[row] for row in rows if self.ids[row] in faults}

    def store(self, stem: str, new: Intake, scanned: Collection[str]) -> list[Part]:
        """Write a new file for each part that differs, and return all parts as they now are."""
        home, pools = self._home_of(new), []
        for number, part in enumerate(self._pools):
            unreadable = self._still_unreadable(part, scanned) | (new.unreadable if number == 0 else {})
            part = part.model_copy(update={"unreadable": unreadable})
            rows = np.flatnonzero(self.catalog.part_numbers == number)
            joining = new.without(np.full(len(new.ids), number != home))
            if joining.paths or self._differ(rows):
                part = self._rewritten(part, f"{stem}-{number}.h5", rows, joining)
            pools.append(part)
        changed = iter(pools)
        parts = [next(changed) if part.role == "pool" else part for part in self._parts]
        if new.paths and home is None:
            root = self._root_for(new)
            spelling = next((part.root for part in pools if part.root and _root_of(part) == root), root)
            own = replace(new, root=Path(spelling), paths=self._relative(new.paths, root), unreadable={})
            parts.append(own.store(self._folder, "pool", f"{stem}-new.h5"))
        return parts

    def _root_for(self, new: Intake) -> Path:
        """A folder outside the first is a root of its own, so that it can move too."""
        source = Path(new.source)
        if self._pools[0].root and (source.is_relative_to(self.root) or not source.is_dir()):
            return self.root
        return source if source.is_dir() else source.parent

    def _home_of(self, new: Intake) -> int | None:
        """The part that new images join, if one is about the same folder."""
        source, root = Path(new.source), self._root_for(new)
        for number, part in enumerate(self._pools):
            covers = not source.is_dir() or source.is_relative_to(Path(part.source).resolve())
            if part.root and _root_of(part) == root and covers:
                return number
        return None

    def _still_unreadable(self, part: Part, scanned: Collection[str]) -> dict[str, str]:
        """Without the files that were tried again, or have been deleted."""
        root = _root_of(part)
        if not (part.root and root.is_dir()):
            return part.unreadable
        return {
            name: reason
            for name, reason in part.unreadable.items()
            if self.spelled(root, name) not in scanned and os.path.lexists(root / name)
        }

    def _differ(self, rows: np.ndarray) -> bool:
        moved = any(self.paths[row] != self.former_paths[row] for row in rows.tolist())
        return moved or bool((self.columns["stamps"][rows] != self.catalog.stamps[rows]).any())

    def _rewritten(self, part: Part, file: str, rows: np.ndarray, joining: Intake) -> Part:
        ids = np.concatenate([self.catalog.ids[rows], joining.ids])
        paths = self._relative([self.paths[row] for row in rows.tolist()] + joining.paths, _root_of(part))
        columns = {
            name: np.concatenate([column[rows], joining.columns[name]])
            for name, column in self.columns.items()
        }
        write_arrays(self._folder / file, {"ids": ids, "paths": paths, **columns})
        return part.model_copy(update={"file": file, "count": len(ids)})

    def _relative(self, paths: list[str], folder: Path) -> list[str]:
        return [self.full(path).removeprefix(f"{folder.as_posix()}/") for path in paths]


def _full(root: Path, name: str) -> str:
    """With forward slashes on every system."""
    return os.path.normpath(os.path.join(root, name)).replace(os.sep, "/")  # noqa: PTH118 (far quicker)


def _root_of(part: Part) -> Path:
    return Path(part.root or "/").resolve()
