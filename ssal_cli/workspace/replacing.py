"""Telling a file that ssal wrote, and nobody has changed since, from a person's work."""

import hashlib
from contextlib import suppress
from pathlib import Path

from ssal_cli.common.cache import cache_folder
from ssal_cli.common.errors import UsageError
from ssal_cli.common.files import write_file
from ssal_cli.project.store import Project

WRITTEN = "written"
"""A folder with an empty file for each output, named by the digest of its content."""


def require_unedited(project: Project, out: Path, command: str) -> None:
    if out.is_dir():
        raise UsageError(f"{out} is a folder. Name a file.")
    if not out.exists() or (out.is_file() and not out.stat().st_size):
        return
    if out.is_file():
        with out.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        if any(mark.exists() for mark in _marks(project, digest)):
            return
    raise UsageError(
        f"{out} exists, and is not as `ssal {command}` wrote it, so it may hold someone's work. "
        "Choose another --out, or delete the file."
    )


def write_unless_edited(project: Project, out: Path, content: bytes, command: str) -> None:
    """Checked again at the last moment, since the work may have taken minutes."""
    require_unedited(project, out, command)
    for mark in _marks(project, hashlib.sha256(content).hexdigest()):
        with suppress(OSError):
            mark.parent.mkdir(parents=True, exist_ok=True)
            mark.touch()
    write_file(out, content)


def _marks(project: Project, digest: str) -> list[Path]:
    """In two places, since a project may be read-only and the cache may be deleted."""
    return [folder / WRITTEN / digest for folder in (project.folder, cache_folder())]
