"""Keeping writers apart, in projects and in the cache."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import BaseFileLock, FileLock, SoftFileLease, Timeout

from ssal_cli.common.errors import SsalError
from ssal_cli.common.files import writing_to

WAIT_SECONDS, POLL_SECONDS = 60, 0.005
LEASE_SECONDS = 30
"""Where the file system has no locks, a holder that shows no sign of life for this long counts as dead."""
NO_LOCKS = (errno.ENOSYS, errno.ENOTSUP, errno.EOPNOTSUPP)


class Busy(SsalError):
    """Another process kept a lock for longer than the caller would wait."""


class Lock:
    """A lock between processes and between threads. The thread that holds it may take it again.

    The system frees it when its holder dies. On a file system without locks it is a lease instead: a file
    that the holder keeps renewing, and that others take over once it has not been renewed for a while.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._lock: BaseFileLock = FileLock(path, fallback_to_soft=False)

    @contextmanager
    def held(self, wait: float = WAIT_SECONDS) -> Iterator[None]:
        """Raises `Busy` after `wait` seconds, or under a lease after long enough to outlast a dead holder."""
        try:
            with writing_to(self.path.parent):
                lock = self._acquire(wait)
        except Timeout:
            raise Busy(
                f"Another ssal command is changing {self.path.parent}. Try again when it has ended."
            ) from None
        try:
            yield
        finally:
            lock.release()

    def _acquire(self, wait: float) -> BaseFileLock:
        if not isinstance(self._lock, SoftFileLease):
            try:
                self._lock.acquire(wait, POLL_SECONDS)
                return self._lock
            except OSError as error:
                if error.errno not in NO_LOCKS:
                    raise
            lease = self.path.with_name(f".{self.path.name}.lease")
            self._lock = SoftFileLease(lease, lease_duration=LEASE_SECONDS)
        self._lock.acquire(max(wait, 1.5 * LEASE_SECONDS))
        return self._lock
