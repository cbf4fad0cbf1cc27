"""How much of the disk the cache may take, and what gives way when it is full."""

import math
import os
import shutil
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from ssal_cli.common.errors import UsageError

LIMIT_VARIABLE, DEFAULT_GIGABYTES = "SSAL_CACHE_GB", 20
IMAGES = ("images/side*.bin",)
FEATURES = ("features/*/*.bin", "graphs/*.npz", "texts/*.npz")
"""Patterns of ssal's own files. No other is ever deleted: the cache may lie in a folder of the user's."""
IMAGES_SHARE = 0.75
"""Images have a share of their own, lest they push out features, which cost far more time a byte."""
RESERVE_BYTES = 10**9
"""Images are not kept on a disk with less room than this."""
COUNTS = 500
"""How often the files are counted while a share fills up."""


def limit_bytes() -> float:
    text = os.environ.get(LIMIT_VARIABLE) or str(DEFAULT_GIGABYTES)
    with suppress(ValueError):
        if float(text) >= 0:
            return float(text) * 10**9
    raise UsageError(f"{LIMIT_VARIABLE} must be a number of gigabytes, not {text!r}.")


def files_in(folder: Path, patterns: tuple[str, ...]) -> dict[Path, os.stat_result]:
    found = {}
    for path in (path for pattern in patterns for path in folder.glob(pattern)):
        with suppress(FileNotFoundError):  # Another process may be making room too.
            if path.is_file():
                found[path] = path.stat()
    return found


@dataclass
class Share:
    """One kind of file in the cache, as this process sees it."""

    folder: Path
    patterns: tuple[str, ...]
    limit: float
    used: set[Path] = field(default_factory=set)
    """They are never deleted to make room."""
    written: int = 0
    _since_count: float = math.inf
    _fits: bool = True

    def use(self, path: Path) -> None:
        if path not in self.used:
            self.used.add(path)
            with suppress(OSError):
                os.utime(path)

    def make_room(self, size: int) -> bool:
        """Delete the files that were used longest ago until `size` more bytes fit, and say if they do."""
        self._since_count += size
        if self._since_count > self.limit / COUNTS:
            files = files_in(self.folder, self.patterns)
            excess = sum(status.st_size for status in files.values()) + size - self.limit
            for path in sorted(files.keys() - self.used, key=lambda path: files[path].st_mtime):
                with suppress(OSError):
                    if excess > 0:
                        path.unlink()
                        excess -= files[path].st_size
            self._since_count, self._fits = 0, excess <= 0
        return self._fits

    def admits_images(self, path: Path, size: int, are_new: bool) -> bool:
        """Images can be decoded again, so they are dropped where there is no room.

        New ones start a full file afresh, or old projects would hold it for ever. They do not if this process
        has filled it, since then the job is larger than the cache.
        """
        if not self.make_room(size) and are_new and self.written + size < self.limit / 2:
            with suppress(OSError):
                path.unlink()
            self._since_count = math.inf
            self.make_room(size)
        admitted = self._fits and shutil.disk_usage(path.parent).free > RESERVE_BYTES + size
        self.written += size if admitted else 0
        return admitted
