"""Giving digests of pixels to images that a project knows only by their files' bytes."""

from pathlib import Path

from ssal_cli.ingest.intake import extent_of, file_columns
from ssal_cli.ingest.parts import commit_images
from ssal_cli.project.catalog import Catalog
from ssal_cli.project.hdf5 import write_arrays
from ssal_cli.project.images import ImagesChanged, Part
from ssal_cli.project.part_file import FILE_COLUMNS
from ssal_cli.project.store import Project
from ssal_cli.sources.base import file_split
from ssal_cli.sources.scan import Extent, Scan, scan


def known_by_bytes(project: Project) -> list[Part]:
    """The parts that can be given digests of pixels now."""
    return [
        part for part in project.state.parts if not part.by_pixels and part.root and Path(part.root).is_dir()
    ]


def identify_by_pixels(project: Project) -> None:
    """Where no image proves to have over 8 bits, the scale for such images is left open again."""
    state, parts = project.state, known_by_bytes(project)
    if not parts:
        return
    catalogs = {part.file: Catalog(project.folder, [part]) for part in parts}
    scans = {part.file: _scan(part, catalogs[part.file], extent_of(state).side) for part in parts}
    may_be_deep = len(parts) < len(state.parts) or any(each.extent.white for each in scans.values())
    with project.writing(publish=False):
        now = [
            _identified(project, part, catalogs[part.file], scans[part.file], number)
            if part in parts
            else part
            for number, part in enumerate(state.parts)
        ]
        if now != state.parts:  # Or else another command was first.
            commit_images(project, ImagesChanged(parts=now, white=None if may_be_deep else 0))


def _scan(part: Part, catalog: Catalog, side: int) -> Scan:
    split = file_split(Path(part.root or ""), catalog.paths, [None] * len(catalog))
    return scan(split, range(len(catalog)), Extent(side, 0).decoding)


def _identified(project: Project, part: Part, catalog: Catalog, found: Scan, number: int) -> Part:
    """A file that is missing or has changed keeps what is known of it, and so is recognised if it returns."""
    same = found.facts["file_digest"] == catalog.file_digests[found.rows]
    columns = {name: catalog.column(name) for name in FILE_COLUMNS}
    for name, values in file_columns(found).items():
        columns[name][found.rows[same]] = values[same]
    file = f"images/{project.state.events}-{number}.h5"
    write_arrays(project.folder / file, {"ids": catalog.ids, "paths": catalog.paths, **columns})
    return part.model_copy(update={"file": file, "by_pixels": True})
