"""The cache that all projects share: arrays keyed by the content of the image they came from."""

import os
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
from filelock import FileLock

from ssal_cli.common.files import writing_to, written_aside

VERSION = "v2"
"""Change it whenever decoding or augmentation changes what a key stands for."""
BLOCK_BYTES = 1 << 25

Compute = Callable[[np.ndarray], Iterator[np.ndarray]]
"""Takes positions in the requested keys, and yields their values in that order, a batch at a time."""


def cache_folder() -> Path:
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "ssal"
    return Path(os.environ.get("SSAL_CACHE_DIR") or default).expanduser() / VERSION


@contextmanager
def caching(path: Path) -> Iterator[None]:
    """A failure to write `path` says that it need not be written there."""
    try:
        with writing_to(path):
            yield
    except OSError as error:
        error.add_note("That is the cache, which can be deleted, or moved with SSAL_CACHE_DIR.")
        raise


class ArrayCache:
    """An append-only file of fixed-size records: key, value and checksum.

    A record that a kill cut short, or that was damaged later, counts as missing and is computed again.
    """

    def __init__(self, name: str, shape: tuple[int, ...], dtype: type) -> None:
        self.path = cache_folder() / name
        self.record = np.dtype([("key", "<u8"), ("value", dtype, shape), ("checksum", "<u4")])
        self._indexed = -1
        self._keys, self._places = np.empty(0, np.uint64), np.empty(0, np.int64)

    def append(self, keys: np.ndarray, values: np.ndarray) -> None:
        records = np.empty(len(keys), self.record)
        records["key"], records["value"] = keys, values
        records["checksum"] = self._checksums(records)
        with caching(self.path):
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(f"{self.path}.lock"), self.path.open("ab") as file:
                file.truncate(self._count() * self.record.itemsize)
                file.write(records.tobytes())

    def keys(self) -> np.ndarray:
        """In ascending order. The values are not checked."""
        count = self._count()
        if count != self._indexed:
            block = max(1, 8 * BLOCK_BYTES // self.record.itemsize)
            blocks = [
                self._map(count)["key"][start : start + block].copy() for start in range(0, count, block)
            ]
            stored = np.concatenate([self._keys[:0], *blocks])
            self._places = np.argsort(stored, kind="stable")
            self._keys, self._indexed = stored[self._places], count
        return self._keys

    def fetch(self, keys: np.ndarray, compute: Compute, out: np.ndarray | None = None) -> np.ndarray:
        """The value of each key. Missing ones are computed, and kept as each batch arrives."""
        if out is None:
            out = np.empty((len(keys), *self.record["value"].shape), self.record["value"].base)
        missing = self._read(keys, out)
        done = 0
        for values in compute(missing) if len(missing) else ():
            positions = missing[done : done + len(values)]
            self.append(keys[positions], values)
            out[positions] = values
            done += len(values)
        return out

    def _read(self, keys: np.ndarray, out: np.ndarray) -> np.ndarray:
        """Fill `out` where the cache can, and return the positions where it cannot."""
        places = self._find(keys)
        found = np.flatnonzero(places >= 0)
        block = max(1, BLOCK_BYTES // self.record.itemsize)
        for start in range(0, len(found), block):
            positions = found[start : start + block]
            # Mapped anew for each block, so that the file's pages do not pile up in this process.
            records = self._map(self._indexed)[places[positions]]
            out[positions] = records["value"]
            # The key differs if the file was deleted and filled again since it was indexed.
            wrong = (records["key"] != keys[positions]) | (records["checksum"] != self._checksums(records))
            places[positions[wrong]] = -1
        return np.flatnonzero(places < 0)

    def _find(self, keys: np.ndarray) -> np.ndarray:
        """The place of each key's newest record, or -1."""
        if not len(self.keys()):
            return np.full(len(keys), -1)
        newest = np.searchsorted(self._keys, keys, side="right") - 1
        return np.where(self._keys[newest] == keys, self._places[newest], -1)

    def _count(self) -> int:
        return self.path.stat().st_size // self.record.itemsize if self.path.exists() else 0

    def _map(self, count: int) -> np.ndarray:
        return np.asarray(np.memmap(self.path, self.record, "r", shape=(count,)))

    @staticmethod
    def _checksums(records: np.ndarray) -> np.ndarray:
        rows = records.view(np.uint8).reshape(len(records), records.itemsize)[:, :-4]
        return np.fromiter(map(zlib.crc32, rows), np.uint32, len(records))


def remembered_array(name: str, compute: Callable[[], np.ndarray]) -> np.ndarray:
    """One whole array. The zip format's checksum tells a damaged file, which is then computed again."""
    path = cache_folder() / name
    with suppress(Exception), np.load(path) as stored:  # Damage shows as almost any error.
        if stored.zip.testzip() is None:
            return stored["array"]
    array = compute()
    with caching(path), written_aside(path) as aside, aside.open("wb") as file:
        np.savez(file, array=array)
    return array
