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


def known_by_bytes(project: Project) -> list[Part]:
    """The parts that can be given digests of pixels now."""
    return [
        part for part in project.state.parts if not part.by_pixels and part.root and Path(part.root).is_dir()
    ]


def identify_by_pixels(project: Project) -> None:
    for part in known_by_bytes(project):
        catalog = Catalog(project.folder, [part])
        columns = _decoded_columns(project, part, catalog)
        with project.writing(publish=False):
            if part in (now := project.state.parts):
                file = f"images/{project.state.events}.h5"
                write_arrays(project.folder / file, {"ids": catalog.ids, "paths": catalog.paths, **columns})
                new = part.model_copy(update={"file": file, "by_pixels": True})
                commit_images(project, ImagesChanged(parts=[new if each == part else each for each in now]))


def _decoded_columns(project: Project, part: Part, catalog: Catalog) -> dict[str, np.ndarray]:
    """A file that is missing or has changed keeps what is known of it, and so is recognised if it returns."""
    split = file_split(Path(part.root or ""), catalog.paths, [None] * len(catalog))
    found = scan(split, range(len(catalog)), decoding_of(project.state))
    same = found.facts["file_digest"] == catalog.file_digests[found.rows]
    columns = {name: catalog.column(name) for name in FILE_COLUMNS}
    for name, values in file_columns(found).items():
        columns[name][found.rows[same]] = values[same]
    return columns
