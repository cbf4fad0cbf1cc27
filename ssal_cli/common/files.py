"""Writing so that a crash leaves either the old file or the new one."""

import errno
import os
import sys
import threading
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

NO_FULL_SYNC = (errno.ENOTSUP, errno.EOPNOTSUPP, errno.EINVAL, errno.ENOTTY, errno.ENODEV)
"""How a file system, such as one on a network, says that it has no such request."""


def sync_open(descriptor: int) -> None:
    """Force what was written to an open file onto the disk."""
    if sys.platform == "darwin":
        import fcntl

        try:  # There, fsync stops at the drive's own cache.
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
        except OSError as error:
            if error.errno not in NO_FULL_SYNC:
                raise
    os.fsync(descriptor)


def sync(path: Path) -> None:
    """Force a file, or a folder's list of names, onto the disk."""
    # Windows cannot open a folder, and syncs only a file that is open for writing.
    on_windows = sys.platform == "win32"
    if on_windows and path.is_dir():
        return
    descriptor = os.open(path, os.O_RDWR if on_windows else os.O_RDONLY)
    try:
        sync_open(descriptor)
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
    aside = path.with_name(f".{path.name}.{threading.get_native_id()}.partial")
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
