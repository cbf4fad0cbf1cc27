"""Where each key lies in a cache's file of records."""

import threading
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

MAPPED_BYTES = 1 << 28
"""How much of a file is mapped at a time, so that its pages do not pile up in this process."""


class Index(NamedTuple):
    keys: np.ndarray = np.empty(0, np.uint64)
    """Ascending, and the oldest first among equals."""
    places: np.ndarray = np.empty(0, np.int64)
    last_key: int = 0
    """Of the file's last record. It tells a file that was deleted and filled again."""


class Indexer:
    """Keeps a file's index up to date, reading only the records that are new. Threads share one."""

    def __init__(self, path: Path, record: np.dtype) -> None:
        self._path, self._record = path, record
        self._index, self._updating = Index(), threading.Lock()

    def current(self) -> Index:
        with self._updating:
            try:
                self._index = self._updated(self._index)
            except (FileNotFoundError, NotADirectoryError):
                self._index = Index()
            return self._index

    def _updated(self, index: Index) -> Index:
        known, count = len(index.keys), self._path.stat().st_size // self._record.itemsize
        if known and (count < known or self._keys(known - 1, known)[0] != index.last_key):
            index, known = Index(), 0
        if count == known:
            return index
        block = max(1, MAPPED_BYTES // self._record.itemsize)
        new = np.concatenate([self._keys(at, min(at + block, count)) for at in range(known, count, block)])
        order = np.argsort(new, kind="stable")
        slots = np.searchsorted(index.keys, new[order], side="right")
        keys, places = np.insert(index.keys, slots, new[order]), np.insert(index.places, slots, known + order)
        return Index(keys, places, int(new[-1]))

    def _keys(self, start: int, end: int) -> np.ndarray:
        return np.array(np.memmap(self._path, self._record, "r", shape=(end,))["key"][start:])


indexer_of = cache(Indexer)
"""One for each file in a process."""
