"""Telling that a file is untouched without reading it."""

import os
from pathlib import Path

UNKNOWN, MISSING = 0, -1


def stamp_of(*path: Path | str) -> int:
    """Of the file at that path, which may come in pieces.

    The change time is part of it because copying and photo tools keep the modification time.
    """
    try:
        status = os.stat(os.path.join(*path))  # noqa: PTH116, PTH118 (pathlib takes longer than the system)
    except OSError:
        return MISSING
    return hash((status.st_size, status.st_mtime_ns, status.st_ctime_ns))
