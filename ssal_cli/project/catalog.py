"""The images of a project: permanent ids, where each came from, and a digest of its content."""

from collections.abc import Callable, Collection, Iterable
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from ssal_cli.common.errors import UsageError
from ssal_cli.project.hdf5 import read_array, read_texts
from ssal_cli.project.images import Part
from ssal_cli.sources.base import read_file
from ssal_cli.sources.decode import Stored, UnreadableImage, digest_of
from ssal_cli.sources.locate import open_source
from ssal_cli.sources.stamps import stamp_of

CHANGED = "its content has changed"


class Catalog:
    """The pool or the test set. A row is a place in it; only ids, which ascend, are shown to users."""

    def __init__(self, folder: Path, parts: list[Part], without: Collection[int] = ()) -> None:
        self._folder, self._parts, self._without = folder, parts, list(without)
        self._files = [folder / part.file for part in parts]
        self._ends = np.cumsum([part.count for part in parts])
        self._readers: dict[int, Callable[[str], Stored]] = {}

    def __len__(self) -> int:
        return len(self.ids)

    def __contains__(self, image: int) -> bool:
        return bool(len(self) and 0 <= image <= self.ids[-1] and self.ids[self.row_of(image)] == image)

    @cached_property
    def ids(self) -> np.ndarray:
        return self._column("ids")

    @cached_property
    def digests(self) -> np.ndarray:
        return self._column("digests")

    @cached_property
    def stamps(self) -> np.ndarray:
        return self._column("stamps")

    @cached_property
    def paths(self) -> list[str]:
        """Relative to the first source's folder. Those from elsewhere are absolute, so none clash."""
        paths: list[str] = []
        for part, file in zip(self._parts, self._files, strict=True):
            names = read_texts(file, "paths")
            foreign = part.root and part.root != self._parts[0].root
            paths += [str(Path(part.root or "", name)) for name in names] if foreign else names
        return [paths[place] for place in self._places.tolist()] if self._without else paths

    def features(self) -> np.ndarray:
        """Only in a project of ready-made features."""
        return self._column("features")

    def rows_of(self, ids: list[int] | np.ndarray) -> np.ndarray:
        return np.searchsorted(self.ids, ids)

    def row_of(self, image: int) -> int:
        return int(np.searchsorted(self.ids, image))

    def only(self, ids: list[int] | np.ndarray) -> "Catalog":
        return Catalog(self._folder, self._parts, [*self._without, *np.setdiff1d(self.ids, ids).tolist()])

    def file(self, row: int) -> Path | None:
        """None for an image that has no file of its own."""
        root = self._parts[self._part_of(row)].root
        return Path(root, self.paths[row]) if root else None

    def read(self, row: int) -> Stored:
        """From the source, and only if it is still the image that was labelled and embedded."""
        try:
            return self._read(row)
        except UnreadableImage as reason:
            raise UsageError(
                f"Cannot use {self.file(row) or self.paths[row]}: {reason}. Put it back, or run "
                "`ssal add FOLDER` on the folder as it is now."
            ) from None

    def faults(self, rows: Iterable[int] | None = None) -> dict[int, str]:
        """By id, why a file is no longer the one that was taken in. Only touched files are read."""
        found: dict[int, str] = {}
        if not any(part.root for part in self._parts):
            return found
        for row in range(len(self)) if rows is None else rows:
            file = self.file(row)
            if file and stamp_of(file) != int(self.stamps[row]):
                try:
                    self._read(row)
                except UnreadableImage as reason:
                    found[int(self.ids[row])] = str(reason)
        return found

    def _read(self, row: int) -> Stored:
        try:
            stored = self._reader(self._part_of(row))(self.paths[row])
        except IndexError:
            raise UnreadableImage("its source has become shorter") from None
        if digest_of(stored) != int(self.digests[row]):
            raise UnreadableImage(CHANGED)
        return stored

    def _part_of(self, row: int) -> int:
        if len(self._parts) == 1:
            return 0
        return int(np.searchsorted(self._ends, self._places[row] if self._without else row, side="right"))

    def _reader(self, index: int) -> Callable[[str], Stored]:
        if index not in self._readers:
            part = self._parts[index]
            if part.root:
                self._readers[index] = partial(read_file, Path(part.root))
            else:
                self._readers[index] = getattr(open_source(part.source, labeled=True), part.split).read
        return self._readers[index]

    @cached_property
    def _places(self) -> np.ndarray:
        return np.flatnonzero(~np.isin(self._stored("ids"), self._without))

    def _column(self, name: str) -> np.ndarray:
        return self._stored(name)[self._places] if self._without else self._stored(name)

    def _stored(self, name: str) -> np.ndarray:
        columns = [read_array(file, name) for file in self._files]
        return columns[0] if len(columns) == 1 else np.concatenate(columns)
