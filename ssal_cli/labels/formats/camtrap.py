"""Camtrap DP: observations.csv holds the classes, and media.csv beside it the files."""

from collections.abc import Iterator
from pathlib import Path

from ssal_cli.common.errors import UsageError
from ssal_cli.common.progress import warn
from ssal_cli.labels.answer import Answer
from ssal_cli.sources.columns import path_columns, path_in
from ssal_cli.sources.tables import Table, read_table

ADVICE = "ssal needs observations of single images, made by a person."
MISSING = ("", "NA", "NaN", "nan")
NO_CLASS = ("unknown", "unclassified", "animal")
"""Types of observation that give no class unless a species is named."""


def observations_of(path: Path) -> Path | None:
    """The observations of the package that `path` describes or holds."""
    descriptor = path / "datapackage.json" if path.is_dir() else path
    observations = descriptor.parent / "observations.csv"
    is_package = descriptor.name == "datapackage.json" and descriptor.is_file() and observations.is_file()
    return observations if is_package else None


def is_observations(table: Table) -> bool:
    if "label" in table.titles:
        return False
    by_media = {"mediaid", "scientificname"} <= table.titles.keys()
    return by_media or "observationtype" in table.titles


def read(table: Table) -> Iterator[Answer]:
    columns = path_columns(table.titles)
    files = {} if columns else _media_files(table.file)
    events = 0
    for row in table.rows:
        cells = {name: "" if cell in MISSING else cell for name, cell in row.cells.items()}
        kind, media = cells.get("observationtype", ""), cells.get("mediaid", "")
        label = cells.get("scientificname") or ("" if kind.lower() in NO_CLASS else kind)
        if not label:
            continue
        if not (columns or media):
            events += 1
            continue
        path = path_in(cells, columns) if columns else files.get(media)
        if path is None:
            raise UsageError(f"{table.file}, {table.place(row)}: media.csv has no mediaID {media!r}.")
        suggested = cells.get("classificationmethod", "").lower() == "machine"
        yield Answer(table.place(row), label, path=path, suggested=suggested)
    if events:
        warn(
            f"{events:,} observations are of whole events, and are left out: not each image shows the animal."
        )


def _media_files(observations: Path) -> dict[str, str]:
    media = observations.parent / "media.csv"
    if not media.is_file():
        raise UsageError(
            f"{observations} names its images by mediaID. Put the package's media.csv beside it."
        )
    return {row.cells["mediaid"]: row.cells["path"] for row in read_table(media, [("mediaid",), ("path",)])}
