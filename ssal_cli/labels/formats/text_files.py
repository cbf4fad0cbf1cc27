"""Finding the table of labels in a CSV file, under any header or none."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from ssal_cli.common.errors import UsageError
from ssal_cli.labels.answer import Answer, Entry
from ssal_cli.labels.formats import camtrap, table
from ssal_cli.sources.columns import EXTENSION, LABELS, column_name, path_columns
from ssal_cli.sources.tables import DELIMITERS, Start, find_header, head, parse_table, read_text

HEADER_ADVICE = "Give it a header with a 'label' column, and a 'path' or an 'id' column."


def read(path: Path) -> Iterable[Answer]:
    text = read_text(path)
    if not text.strip():
        return []
    start = find_header(text, _names_both) or find_header(text, _names_images) or _above_files(text)
    if start is None:
        return _bare_pairs(path, text)
    found = parse_table(path, text, start)
    return camtrap.read(found) if camtrap.is_observations(found) else table.read(found, Entry.CELL)


def _names_images(titles: list[str]) -> bool:
    names = {column_name(title) for title in titles if title}
    has_images = path_columns(names) or names & {*table.FILE_IDS, "id", "ssalid", "mediaid"}
    return bool(has_images) and len(names) > 1 and not any(map(_is_file, titles))


def _names_both(titles: list[str]) -> bool:
    return _names_images(titles) and any(column_name(title) in group for title in titles for group in LABELS)


def _is_file(cell: str) -> bool:
    return table.is_image_name(cell) and not set(cell) & set(";\t|")


def _above_files(text: str) -> Start | None:
    """The line above the first that names an image file is the header, if there is such a line."""
    for delimiter in DELIMITERS:
        above: tuple[int, list[str]] = 0, []
        for line, cells in head(text, delimiter):
            if len(cells) > 1 and any(map(_is_file, cells)):
                if sum(map(bool, above[1])) > 1 and not any(map(EXTENSION.search, above[1])):
                    return Start(delimiter, *above)
                return Start(delimiter, line - 1, [f"column {place + 1}" for place in range(len(cells))])
            above = line, cells
    return None


def _bare_pairs(path: Path, text: str) -> list[Answer]:
    """Two columns without file extensions. Only the pool can tell whether the first line is a header."""
    for delimiter in DELIMITERS:
        rows = [cells for _, cells in head(text, delimiter)]
        if rows and len(rows[0]) == 2 and all(len(cells) <= 2 for cells in rows):
            pairs = parse_table(path, text, Start(delimiter, 0, ["id", "label"]))
            if all(cell.isdecimal() for cell in pairs.values("id") | pairs.values("label")):
                break  # Either column may be the image.
            first = pairs.place(pairs.rows[0])
            answers = table.read(pairs, Entry.CELL)
            return [replace(each, may_be_header=each.place == first) for each in answers]
    raise UsageError(
        f"It is not clear which columns of {path} hold the images and the classes. {HEADER_ADVICE}"
    )
