"""CSV files as people and spreadsheets save them."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from ssal_cli.common.errors import UsageError
from ssal_cli.sources.columns import column_name, label_column, path_columns, path_in

MAX_TABLE_BYTES = 1 << 30
DELIMITERS = ",;\t|"
HEAD_LINES = 200
"""How far down a header is looked for."""
FORMULA = re.compile(r"'*[=+\-@\t\r]")
"""A spreadsheet would run such a cell. A leading apostrophe keeps it text."""


class Row(NamedTuple):
    line: int
    cells: dict[str, str]


class Start(NamedTuple):
    """Where a table begins in a text."""

    delimiter: str
    line: int
    """The rows come after this line."""
    titles: list[str]


@dataclass
class Table:
    """Rows whose cells go by `column_name` of their titles."""

    file: Path
    titles: dict[str, str]
    """Each column's title as it is written."""
    rows: list[Row]
    unit: str = "line"
    """What a row's number counts."""

    def values(self, column: str) -> set[str]:
        """The different values of a column, without the empty one."""
        return {row.cells[column] for row in self.rows} - {""}

    def place(self, row: Row) -> str:
        return f"{self.unit} {row.line}"


def read_text(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_TABLE_BYTES:
            raise UsageError(f"{path} is over the limit of {MAX_TABLE_BYTES >> 30} GiB.")
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8'.") from None


def read_table(path: Path, required: Sequence[Sequence[str]]) -> list[Row]:
    """The rows under the first line that has a column from each group in `required`.

    A row's `path` and `label` are filled in from whichever columns stand for them.
    """

    def is_header(titles: list[str]) -> bool:
        names = set(map(column_name, titles))
        if path_columns(names):
            names.add("path")
        return all(names.intersection(group) for group in required)

    text = read_text(path)
    start = find_header(text, is_header)
    if start is None:
        wanted = ", and one named ".join(" or ".join(map(repr, group)) for group in required)
        raise UsageError(f"{path} has no header with a column named {wanted}.")
    table = parse_table(path, text, start)
    files, label = path_columns(table.titles), label_column(filled_titles(table), path)
    for row in table.rows:
        if files:
            row.cells["path"] = path_in(row.cells, files)
        if label:
            row.cells["label"] = row.cells[label]
    return table.rows


def filled_titles(table: Table) -> dict[str, str]:
    """The titles without those of empty columns. An empty `label` stays, lest another stand in for it."""
    return {name: title for name, title in table.titles.items() if name == "label" or table.values(name)}


def head(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """The first rows that are not blank, each with its last line's number. Stray quotes are let pass."""
    reader = csv.reader(islice(io.StringIO(text), HEAD_LINES), delimiter=delimiter, skipinitialspace=True)
    try:
        for cells in reader:
            if any(stripped := [cell.strip() for cell in cells]):
                yield reader.line_num, stripped
    except csv.Error:
        return


def find_header(text: str, is_header: Callable[[list[str]], bool]) -> Start | None:
    """The first line that passes. One of a single cell may be a caption, and comes last."""
    found = [
        Start(delimiter, line, cells)
        for delimiter in DELIMITERS
        for line, cells in head(text, delimiter)
        if is_header(cells)
    ]
    return min(found, key=lambda start: (sum(map(bool, start.titles)) == 1, start.line), default=None)


def parse_table(path: Path, text: str, start: Start) -> Table:
    """Blank rows and repeats of the header are left out."""
    names = _unique_names(start.titles, path)
    lines = islice(io.StringIO(text), start.line, None)
    reader = csv.reader(lines, delimiter=start.delimiter, skipinitialspace=True, strict=True)
    rows = []
    try:
        for cells in reader:
            line, values = start.line + reader.line_num, [_unprotect(cell.strip()) for cell in cells]
            if any(values[len(names) :]):
                raise UsageError(f"{path}, line {line}: more cells than the header has.")
            values = (values + [""] * len(names))[: len(names)]
            if any(values) and not _repeats(values, start.titles):
                rows.append(Row(line, dict(zip(names, values, strict=True))))
    except csv.Error as error:
        raise UsageError(f"{path}, line {start.line + reader.line_num}: {error}.") from None
    return Table(path, dict(zip(names, map(_unprotect, start.titles), strict=True)), rows)


def table_of(path: Path, records: Mapping[int, Mapping[str, str]], unit: str) -> Table:
    """Numbered records, as JSON holds them, as a table."""
    titles = list(dict.fromkeys(title for record in records.values() for title in record))
    columns = dict(zip(_unique_names(titles, path), titles, strict=True))
    rows = [
        Row(number, {name: record.get(title, "") for name, title in columns.items()})
        for number, record in records.items()
    ]
    return Table(path, columns, rows, unit)


def _repeats(values: list[str], titles: list[str]) -> bool:
    """Files that were joined end to end repeat their header, and its byte-order mark."""
    return all(column_name(value) == column_name(title) for value, title in zip(values, titles, strict=True))


def _unique_names(titles: Sequence[str], path: Path) -> list[str]:
    names: dict[str, None] = {}
    for number, name in enumerate(map(column_name, titles), 1):
        if name in names and (name in ("id", "label") or path_columns([name])):
            raise UsageError(f"{path} has more than one {name!r} column. Remove the others.")
        names[f"{name}#{number}" if name in names or not name else name] = None
    return list(names)


def format_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(header)
    writer.writerows([f"'{c}" if isinstance(c, str) and FORMULA.match(c) else c for c in row] for row in rows)
    return text.getvalue().encode(errors="surrogateescape")


def _unprotect(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and FORMULA.match(cell) else cell
