"""Writing so that a crash leaves either the old file or the new one."""

import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def sync(path: Path) -> None:
    """Force a file, or a folder's list of names, onto the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def writing_to(path: Path) -> Iterator[None]:
    """Make a failure name `path`: a full disk's error names no file, and a temporary name says little."""
    try:
        yield
    except (OSError, RuntimeError) as error:
        # torch.save hides a failed write behind the error of closing its archive.
        cause = error if isinstance(error, OSError) else error.__context__
        if not (isinstance(cause, OSError) and cause.errno):
            raise
        raise OSError(cause.errno, cause.strerror, str(path)) from error


@contextmanager
def written_aside(path: Path) -> Iterator[Path]:
    """Yields a path to write to. When the block ends well, that file is synced and takes `path`'s place."""
    created = [folder for folder in path.absolute().parents if not folder.exists()]
    aside = path.with_name(f".{path.name}.{os.getpid()}.partial")
    with writing_to(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield aside
            sync(aside)
            aside.replace(path)
            for entry in (path, *created):
                sync(entry.parent)
        finally:
            aside.unlink(missing_ok=True)


def write_file(path: Path, content: bytes) -> None:
    with written_aside(path) as aside:
        aside.write_bytes(content)


def checksum(path: Path) -> int:
    return zlib.crc32(path.read_bytes())
