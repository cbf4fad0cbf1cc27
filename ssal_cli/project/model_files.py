"""A stored model's files. Reading what it said about the pool needs no torch."""

import weakref
import zlib
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

import numpy as np

from ssal_cli.common.errors import SsalError
from ssal_cli.project.hdf5 import array_names, read_array, write_arrays

DESCRIPTION, WEIGHTS, OUTPUTS = "model.json", "model.safetensors", "embeddings.h5"
RETRAIN = "Run `ssal train` again."
BY_IMAGE = ("ids", "embeddings", "logits", "novelty")
"""The arrays with a row for each pool image. The model can compute them again."""


class ModelFiles:
    """They are opened at once, so that a reader can finish although a new training deletes them."""

    def __init__(self, folder: Path, checksum: int | None) -> None:
        self.folder, self._checksum = folder, checksum
        self._open: dict[str, BinaryIO] = {}
        for name in (DESCRIPTION, WEIGHTS, OUTPUTS):
            with suppress(OSError):  # Whoever needs the file is told.
                self._open[name] = (folder / name).open("rb")
                weakref.finalize(self, self._open[name].close)

    def description(self) -> bytes:
        return self._content(DESCRIPTION)

    def weights(self) -> bytes:
        content = self._content(WEIGHTS)
        if self._checksum not in (None, zlib.crc32(content)):
            raise SsalError(f"{self.folder / WEIGHTS} is damaged (its checksum has changed). {RETRAIN}")
        return content

    def arrays(self) -> list[str]:
        """The names in the file of outputs."""
        return array_names(self.folder / OUTPUTS, RETRAIN, self._open.get(OUTPUTS))

    def array(self, name: str, rows: np.ndarray | None = None) -> np.ndarray:
        """`rows` must ascend."""
        return read_array(self.folder / OUTPUTS, name, RETRAIN, rows, self._open.get(OUTPUTS))

    def rows_of(self, ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Which of the ascending ids have saved outputs, and the rows of those."""
        known = self.array("ids") if "ids" in self.arrays() else ids[:0]
        seen = np.isin(ids, known)
        return seen, np.searchsorted(known, ids[seen])

    def logits(self, rows: np.ndarray | None = None) -> np.ndarray:
        """Over the classes that the model was trained on."""
        return self.array("logits", rows)[:, self.array("trained_columns")]

    def drop_pool_outputs(self) -> None:
        names = self.arrays()
        if "ids" in names:
            kept = {name: self.array(name) for name in names if name not in BY_IMAGE}
            self._open.pop(OUTPUTS).close()
            write_arrays(self.folder / OUTPUTS, kept)

    def _content(self, name: str) -> bytes:
        if name not in self._open:
            raise SsalError(f"{self.folder / name} is missing. {RETRAIN}")
        self._open[name].seek(0)
        return self._open[name].read()
