"""Telling that a file is untouched without reading it."""

from pathlib import Path

UNKNOWN, MISSING = 0, -1


def stamp_of(file: Path) -> int:
    """The change time is part of it because copying and photo tools keep the modification time."""
    try:
        status = file.stat()
    except OSError:
        return MISSING
    return hash((status.st_size, status.st_mtime_ns, status.st_ctime_ns))
