"""A row for each answer: ssal's batches, Kaggle, Roboflow, Timelapse, imagefolder, flat Label Studio."""

import json
import mimetypes
import re
from collections.abc import Callable, Iterator
from contextlib import suppress

from ssal_cli.common.errors import UsageError
from ssal_cli.common.progress import note
from ssal_cli.labels.answer import Answer, Entry
from ssal_cli.labels.formats.label_studio import classes_in
from ssal_cli.sources.columns import (
    EXTENSION,
    FOLDERS,
    PathColumns,
    label_column,
    path_columns,
    path_in,
    several_label_columns,
)
from ssal_cli.sources.tables import Row, Table, filled_titles

FILE_IDS = ("imageid", "imgid", "fileid", "photoid", "idcode")
"""Columns that name files, usually without the extension. They never hold ssal's ids."""
LABEL_STUDIO = frozenset(("annotationid", "leadtime"))
BOOKKEEPING = re.compile(
    r"#\d+|unnamed:\d+|index|(.*id)|annotator|leadtime|(created|updated)at|agreement|rootfolder|deleteflag"
    r"|date|time|datetime|timestamp|width|height|size|split|usage|fold|source|classificationmethod"
    r"|notes?|comments?|remarks?|text|caption|description|url|licen[cs]e"
)
"""Columns that are not the class, even if no other is left."""
BY_MACHINE = re.compile(r"pred|suggest|guess|confidence|probab|score|^(model|auto|machine|ai)(label|class|$)")
MACHINE_SOURCES = ("predicted", "prediction", "suggested", "suggestion", "auto", "machine", "model")
TICKED = re.compile(r"true|1([.,]0+)?(e\+?0+)?", re.IGNORECASE)
UNTICKED = re.compile(r"|false|0([.,]0+)?(e\+?0+)?", re.IGNORECASE)

Labels = Callable[[Row], list[str]]


def read(table: Table, entry: Entry) -> Iterator[Answer]:
    if not table.rows:
        return
    # In Label Studio's exports, `id` is its own task number.
    from_label_studio = bool(LABEL_STUDIO & table.titles.keys())
    key = "id" if "id" in table.titles and not from_label_studio else ""
    files = _file_columns(table)
    if not (files or key or "ssalid" in table.titles):
        files = PathColumns(name=_first_column(table))
    labels, picked = _label_reader(table, {key, "ssalid", *(files or ())})
    for row in table.rows:
        cells = row.cells
        for label in labels(row):
            _refuse_prediction(table, row)
            yield Answer(
                table.place(row),
                label,
                id=cells.get("ssalid", ""),
                path=path_in(cells, files) if files else "",
                key="" if cells.get("ssalid") else cells.get(key, ""),
                entry=Entry.PICKED if picked or from_label_studio else entry,
                suggested=cells.get("classificationmethod", "").lower() == "machine",
            )


def is_image_name(text: str) -> bool:
    kind = mimetypes.guess_type(f"x{found[0]}")[0] if (found := EXTENSION.search(text)) else None
    return bool(kind and kind.startswith("image/")) or text.lower().endswith((".webp", ".jfif", ".avif"))


def _refuse_prediction(table: Table, row: Row) -> None:
    """Leaving the row out could lose a correction, since nothing shows whether its label was edited."""
    if row.cells.get("source", "").lower() in MACHINE_SOURCES:
        raise UsageError(
            f"{table.file}, {table.place(row)}: this label is the model's own guess. Remove the rows that "
            "nobody has checked, and set the source of the others to 'given'."
        )


def _file_columns(table: Table) -> PathColumns | None:
    """By their titles, or else the one column whose cells look like image files."""
    if titled := path_columns(table.titles):
        return titled
    found = [name for name in table.titles if _holds_files(table.values(name))]
    found = [name for name in FILE_IDS if name in found] or found
    found = found or [name for name in FILE_IDS if name in table.titles][:1]
    if len(found) > 1:
        titles = " or ".join(repr(table.titles[name]) for name in found)
        raise UsageError(f"In {table.file}, the image may be in {titles}. Rename the right one to 'path'.")
    folder = next((name for name in FOLDERS if name in table.titles), "")
    return PathColumns(folder=folder, name=found[0]) if found else None


def _holds_files(values: set[str]) -> bool:
    return 2 * sum(is_image_name(value.partition("?X-")[0]) for value in values) > len(values)


def _first_column(table: Table) -> str:
    first = next(iter(table.titles), "")
    if len(table.titles) != 2 or label_column(table.titles, table.file) == first:
        raise UsageError(f"{table.file} has no column that names the images. Call it 'path' or 'id'.")
    return first


def _label_reader(table: Table, taken: set[str]) -> tuple[Labels, bool]:
    """What gives a row's classes, and whether those are the titles of columns."""
    others = {name: title for name, title in filled_titles(table).items() if name not in taken}
    ticks = [name for name in table.titles if name not in taken and _holds_ticks(table, name)]
    column = label_column(others, table.file)
    possible = [name for name in others if not BOOKKEEPING.fullmatch(name) and not BY_MACHINE.search(name)]
    if column is None and len(ticks) > 1 and set(possible) <= set(ticks):
        # Roboflow has a column for images without a class.
        classes = {name: table.titles[name] for name in ticks if name != "unlabeled"}
        return lambda row: _ticked(table, row, classes), True
    chosen = column or _only_candidate(table, possible, others)
    return lambda row: _classes_in_cell(row.cells.get(chosen, ""), table), False


def _holds_ticks(table: Table, name: str) -> bool:
    if name in ("id", "index", "fold", "deleteflag") or name.startswith(("#", "unnamed:")):
        return False
    values = [row.cells[name] for row in table.rows if row.cells[name]]
    return 2 * sum(_is_tick_box(value) for value in values) > len(values)


def _is_tick_box(cell: str) -> bool:
    return bool(TICKED.fullmatch(cell) or UNTICKED.fullmatch(cell))


def _ticked(table: Table, row: Row, classes: dict[str, str]) -> list[str]:
    """Of the columns' titles, those with a 1 in this row."""
    cells = {title: row.cells[name] for name, title in classes.items()}
    for title, cell in cells.items():
        if not _is_tick_box(cell):
            raise UsageError(f"{table.file}, {table.place(row)}: {title!r} must be 0 or 1, not {cell!r}.")
    return [title for title, cell in cells.items() if TICKED.fullmatch(cell)]


def _only_candidate(table: Table, possible: list[str], others: dict[str, str]) -> str:
    """The one column that is left, or "" if the table has nothing filled in."""
    if len(possible) > 1:
        raise several_label_columns([others[name] for name in possible], table.file)
    if guesses := [title for name, title in others.items() if BY_MACHINE.search(name)]:
        raise UsageError(
            f"{table.file} has no 'label' column, and its column {guesses[0]!r} suggests a model's output. "
            "If a person has checked the classes, rename their column to 'label'."
        )
    if not possible and others:
        titles = ", ".join(map(repr, table.titles.values()))
        raise UsageError(f"{table.file} has no labels among {titles}. Put the classes in a 'label' column.")
    if possible:
        note(f"The classes are read from {others[possible[0]]!r}.")
    return possible[0] if possible else ""


def _classes_in_cell(cell: str, table: Table) -> list[str]:
    """Several choices, or a list of one, stand in a cell as JSON."""
    in_json = table.file.suffix.lower() in (".json", ".jsonl", ".ndjson")
    if cell.startswith(('{"choices"', '[{"taxonomy"', '["')) or (in_json and cell.startswith(("[", "{"))):
        with suppress(ValueError, RecursionError):
            try:
                return classes_in(json.loads(cell))
            except (TypeError, LookupError):
                raise UsageError(f"{table.file} has {cell[:60]} where a class should be.") from None
    return [cell] if cell else []
