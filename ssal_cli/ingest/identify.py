"""Giving digests of pixels to images that a project knows only by their files' bytes."""

from pathlib import Path

import numpy as np

from ssal_cli.ingest.intake import decoding_of, file_columns
from ssal_cli.ingest.parts import commit_images
from ssal_cli.project.catalog import Catalog
from ssal_cli.project.hdf5 import write_arrays
from ssal_cli.project.images import ImagesChanged, Part
from ssal_cli.project.part_file import FILE_COLUMNS
from ssal_cli.project.store import Project
from ssal_cli.sources.base import file_split
from ssal_cli.sources.scan import scan


def identify_by_pixels(project: Project) -> None:
    """A project that is read-only, or whose folder is missing, goes on by bytes."""
    parts = [part for part in project.state.parts if part.root and not part.by_pixels]
    if not (parts and _writable(project)):
        return
    for part in parts:
        if not Path(part.root or "").is_dir():
            continue
        catalog = Catalog(project.folder, [part])
        columns = _decoded_columns(project, part, catalog)
        with project.writing(publish=False):
            if part in (now := project.state.parts):
                file = f"images/{project.state.events}.h5"
                write_arrays(project.folder / file, {"ids": catalog.ids, "paths": catalog.paths, **columns})
                new = part.model_copy(update={"file": file, "by_pixels": True})
                commit_images(project, ImagesChanged(parts=[new if each == part else each for each in now]))


def _writable(project: Project) -> bool:
    try:
        project.require_writable()
    except OSError:
        return False
    return True


def _decoded_columns(project: Project, part: Part, catalog: Catalog) -> dict[str, np.ndarray]:
    """A file that is missing or has changed keeps what is known of it, and so is recognised if it returns."""
    split = file_split(Path(part.root or ""), catalog.paths, [None] * len(catalog))
    found = scan(split, range(len(catalog)), decoding_of(project.state))
    same = found.facts["file_digest"] == catalog.file_digests[found.rows]
    columns = {name: catalog.column(name) for name in FILE_COLUMNS}
    for name, values in file_columns(found).items():
        columns[name][found.rows[same]] = values[same]
    return columns
