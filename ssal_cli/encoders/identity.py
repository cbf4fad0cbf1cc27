"""What tells one set of weights from another: their content."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from ssal_cli.common.cache import remembered_array
from ssal_cli.common.errors import UsageError

DIGITS = 16
REMEMBER_FROM = 1 << 24
"""Bytes. A smaller file is hashed in milliseconds."""


def text_identity(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogateescape")).hexdigest()[:DIGITS]


def file_identity(path: Path) -> str:
    """The start of the file's SHA-256. A large file is read again only once it has been touched."""
    if not path.is_file():
        raise UsageError(f"There is no weights file {path}.")

    def digest() -> np.ndarray:
        with path.open("rb") as file:
            return np.array(hashlib.file_digest(file, "sha256").hexdigest()[:DIGITS])

    status = path.stat()
    if status.st_size < REMEMBER_FROM:
        return str(digest())
    stamp = f"{path.resolve()} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
    return str(remembered_array(f"encoders/file-{text_identity(stamp)}.npz", digest))


def joint_identity(identities: Iterable[str]) -> str:
    """Of weights that lie in several files."""
    first, *others = identities
    return text_identity(" ".join([first, *others])) if others else first
