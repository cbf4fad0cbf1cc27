"""Keeping a project's lists of images few: parts are joined, and replaced files are deleted."""

from contextlib import suppress
from pathlib import Path

from ssal_cli.project.catalog import Catalog
from ssal_cli.project.hdf5 import write_arrays
from ssal_cli.project.images import ImagesChanged, Part
from ssal_cli.project.part_file import FILE_COLUMNS
from ssal_cli.project.store import Project

WAITING = "images/waiting.h5"
"""The ids and paths of the files that a project was started without, in the order in which they are read."""


def joined(project: Project, parts: list[Part], file: str) -> Part:
    """One part in place of several that have the same root."""
    catalog = Catalog(project.folder, parts)
    columns = {name: catalog.column(name) for name in ("ids", *FILE_COLUMNS)}
    write_arrays(project.folder / file, {**columns, "paths": catalog.paths})
    unreadable = dict(sorted(item for part in parts for item in part.unreadable.items()))
    return parts[0].model_copy(update={"file": file, "count": len(catalog), "unreadable": unreadable})


def commit_images(project: Project, event: ImagesChanged) -> None:
    """Inside `project.writing()`."""
    project.commit(event)
    for path in unused_lists(project, [*project.state.parts, *project.state.former_parts]):
        with suppress(OSError):  # Windows keeps what a reader has open, until the next time.
            path.unlink()


def unused_lists(project: Project, parts: list[Part]) -> list[Path]:
    """The files in `images/` that belong neither to those parts nor to an unfinished intake."""
    used = {part.file for part in parts} | ({WAITING} if project.state.waiting else set())
    return [path for path in project.folder.glob("images/*.h5") if f"images/{path.name}" not in used]
