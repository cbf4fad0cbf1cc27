"""The cache that all projects share: arrays keyed by the content of the image they came from."""

import os
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

import numpy as np

from ssal_cli.common.cache_index import indexer_of
from ssal_cli.common.cache_space import FEATURES, IMAGES, IMAGES_SHARE, Share, limit_bytes
from ssal_cli.common.files import writing_to, written_aside
from ssal_cli.common.locks import Lock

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


@cache
def _shares(folder: Path, limit: float) -> tuple[Share, Share]:
    return Share(folder, IMAGES, limit * IMAGES_SHARE), Share(folder, FEATURES, limit * (1 - IMAGES_SHARE))


def _share_of(path: Path) -> Share:
    """Asking counts as a use of the file."""
    images, others = _shares(cache_folder(), limit_bytes())
    share = images if path.match(*IMAGES) else others
    share.use(path)
    return share


class ArrayCache:
    """An append-only file of fixed-size records: key, value and checksum.

    A record that a kill cut short, or that was damaged later, counts as missing and is computed again.
    """

    def __init__(self, name: str, shape: tuple[int, ...], dtype: type | np.dtype) -> None:
        self.path = cache_folder() / name
        self.record = np.dtype([("key", "<u8"), ("value", dtype, shape), ("checksum", "<u4")])
        self._indexer, self._share = indexer_of(self.path, self.record), _share_of(self.path)

    def append(self, keys: np.ndarray, values: np.ndarray, are_new: bool = False) -> None:
        """Decoded images are dropped if the cache is full. `are_new` says that no project had them before."""
        size = len(keys) * self.record.itemsize
        with caching(self.path):
            self.path.parent.mkdir(parents=True, exist_ok=True)
            if self._share.patterns != IMAGES:
                self._share.make_room(size)
            elif not self._share.admits_images(self.path, size, are_new):
                return
            records = np.empty(len(keys), self.record)
            records["key"], records["value"] = keys, values
            records["checksum"] = self._checksums(records)
            with Lock(Path(f"{self.path}.lock")).held(), self.path.open("ab") as file:
                if torn := file.tell() % self.record.itemsize:  # Windows cannot truncate a mapped file.
                    file.truncate(file.tell() - torn)
                file.write(records.view(np.uint8).data)

    def append_new(self, keys: np.ndarray, values: np.ndarray) -> None:
        """Only for the keys that have no record yet, and once for each."""
        known, (distinct, first) = self.keys(), np.unique(keys, return_index=True)
        new = np.sort(first[np.searchsorted(known, distinct) == np.searchsorted(known, distinct, "right")])
        if len(new):
            self.append(keys[new], values[new], are_new=True)

    def keys(self) -> np.ndarray:
        """In ascending order. The values are not checked."""
        return self._indexer.current().keys

    def reader(self) -> Callable[[int], np.ndarray | None]:
        """Looks up one key at a time, from any thread, among the records that there are now."""
        index = self._indexer.current()

        def value_of(key: int) -> np.ndarray | None:
            slot = int(np.searchsorted(index.keys, np.uint64(key), side="right")) - 1
            if slot < 0 or int(index.keys[slot]) != key:
                return None
            with suppress(FileNotFoundError), self.path.open("rb", buffering=0) as file:
                file.seek(int(index.places[slot]) * self.record.itemsize)
                if len(content := file.read(self.record.itemsize)) == self.record.itemsize:
                    records = np.frombuffer(content, self.record)
                    return records["value"][0] if self._intact(records, index.keys[slot])[0] else None
            return None

        return value_of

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
        index = self._indexer.current()
        if not len(index.keys):
            return np.arange(len(keys))
        newest = np.searchsorted(index.keys, keys, side="right") - 1
        found, read = np.flatnonzero(index.keys[newest] == keys), np.zeros(len(keys), bool)
        block = max(1, BLOCK_BYTES // self.record.itemsize)
        for start in range(0, len(found), block):
            positions = found[start : start + block]
            try:
                # Mapped anew for each block, so that the file's pages do not pile up in this process.
                stored = np.asarray(np.memmap(self.path, self.record, "r", shape=(len(index.keys),)))
            except (FileNotFoundError, ValueError):  # It was deleted meanwhile.
                break
            records = stored[index.places[newest[positions]]]
            out[positions], read[positions] = records["value"], self._intact(records, keys[positions])
        return np.flatnonzero(~read)

    def _intact(self, records: np.ndarray, keys: np.ndarray) -> np.ndarray:
        """The key differs if the file was deleted and filled again since it was indexed."""
        return (records["key"] == keys) & (records["checksum"] == self._checksums(records))

    @staticmethod
    def _checksums(records: np.ndarray) -> np.ndarray:
        rows = records.view(np.uint8).reshape(len(records), records.itemsize)[:, :-4]
        return np.fromiter(map(zlib.crc32, rows), np.uint32, len(records))


def remembered_array(name: str, compute: Callable[[], np.ndarray]) -> np.ndarray:
    """One whole array. The zip format's checksum tells a damaged file, which is then computed again."""
    path = cache_folder() / name
    share = _share_of(path)
    with suppress(Exception), np.load(path) as stored:  # Damage shows as almost any error.
        if stored.zip.testzip() is None:
            return stored["array"]
    array = compute()
    share.make_room(array.nbytes)
    with caching(path), written_aside(path) as aside, aside.open("wb") as file:
        np.savez(file, array=array)
    return array
