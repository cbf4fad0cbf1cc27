"""The images of a project: permanent ids, where each came from, and a digest of its content."""

from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from ssal_cli.errors import UsageError
from ssal_cli.project.hdf5 import read_array, read_texts
from ssal_cli.project.state import Part
from ssal_cli.sources.base import read_file
from ssal_cli.sources.decode import Stored, UnreadableImage, digest_of
from ssal_cli.sources.locate import open_source


class Catalog:
    """The pool or the test set. A row is a place in it; only ids, which ascend, are shown to users."""

    def __init__(self, folder: Path, parts: list[Part]) -> None:
        self._files, self._parts = [folder / part.file for part in parts], parts
        self._ends = np.cumsum([part.count for part in parts])
        self._readers: dict[int, Callable[[str], Stored]] = {}

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def ids(self) -> np.ndarray:
        return self._column("ids")

    @cached_property
    def digests(self) -> np.ndarray:
        return self._column("digests")

    @cached_property
    def paths(self) -> list[str]:
        return [path for file in self._files for path in read_texts(file, "paths")]

    def features(self) -> np.ndarray:
        """Only in a project of ready-made features."""
        return self._column("features")

    def rows_of(self, ids: list[int] | np.ndarray) -> np.ndarray:
        return np.searchsorted(self.ids, ids)

    def read(self, row: int) -> Stored:
        """From the source, and only if it is still the image that was labelled and embedded."""
        index, path = int(np.searchsorted(self._ends, row, side="right")), self.paths[row]
        source = self._parts[index].root or self._parts[index].source
        try:
            stored = self._reader(index)(path)
        except (UnreadableImage, IndexError) as reason:
            raise UsageError(f"Cannot read {path} in {source}: {reason}. Put it back there.") from None
        if digest_of(stored) != int(self.digests[row]):
            raise UsageError(f"{path} in {source} has changed since it entered the project. Put it back.")
        return stored

    def _reader(self, index: int) -> Callable[[str], Stored]:
        if index not in self._readers:
            part = self._parts[index]
            if part.root:
                self._readers[index] = partial(read_file, Path(part.root))
            else:
                self._readers[index] = getattr(open_source(part.source, labeled=True), part.split).read
        return self._readers[index]

    def _column(self, name: str) -> np.ndarray:
        columns = [read_array(file, name) for file in self._files]
        return columns[0] if len(columns) == 1 else np.concatenate(columns)
