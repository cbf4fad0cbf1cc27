"""The file that lists a part's images."""

import weakref
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import BinaryIO

import numpy as np

from ssal_cli.project.hdf5 import array_names, read_array, texts_of

DIGESTS = ("digests", "pixel_digests", "file_digests")
FILE_COLUMNS = (*DIGESTS, "stamps")
"""What is known of an image's file, besides its path."""


class PartFile:
    """It is opened at once, so that a reader can finish although a later change deletes it."""

    def __init__(self, path: Path) -> None:
        self.path, self._columns = path, dict[str, np.ndarray]()
        self._handle: BinaryIO | None = None
        with suppress(OSError):  # Whoever needs the file is told.
            self._handle = path.open("rb")
            weakref.finalize(self, self._handle.close)

    def column(self, name: str) -> np.ndarray:
        """Kept, and so not to be changed. Where a file has only one kind of digest, it serves for all."""
        if name not in self._columns:
            absent = name in DIGESTS and name not in self._names
            self._columns[name] = self.read("digests" if absent else name)
        return self._columns[name]

    def read(self, name: str) -> np.ndarray:
        """A new array on each call."""
        return read_array(self.path, name, handle=self._handle)

    @cached_property
    def paths(self) -> list[str]:
        return texts_of(self.read("paths"))

    @cached_property
    def _names(self) -> list[str]:
        return array_names(self.path, handle=self._handle)
