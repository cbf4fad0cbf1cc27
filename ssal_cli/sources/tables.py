"""CSV files as people and spreadsheets save them."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from ssal_cli.common.errors import UsageError

MAX_TABLE_BYTES = 1 << 30
SYNONYMS = dict.fromkeys(("class", "choice", "labels", "classname", "category"), "label") | dict.fromkeys(
    ("file", "filename", "filepath", "image", "imagepath"), "path"
)
FORMULA = re.compile(r"'*[=+\-@\t\r]")
"""A spreadsheet would run such a cell. A leading apostrophe keeps it text."""


class Row(NamedTuple):
    line: int
    cells: dict[str, str]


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
    """The rows under the first line that has a column from each group in `required`."""
    text = read_text(path)
    for delimiter in ",;\t|":
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
        header: list[str] = []
        rows = []
        try:
            for cells in reader:
                if not header:
                    names = _column_names(cells)
                    header = names if all(set(group) & set(names) for group in required) else []
                    _refuse_repeats(header, required, path)
                elif any(cell.strip() for cell in cells) and _column_names(cells) != header:
                    if any(cell.strip() for cell in cells[len(header) :]):
                        raise UsageError(f"{path}, line {reader.line_num}: more cells than the header has.")
                    values = [_unprotect(cell.strip()) for cell in cells] + [""] * len(header)
                    rows.append(Row(reader.line_num, dict(zip(header, values, strict=False))))
        except csv.Error as error:
            if header:
                raise UsageError(f"{path}, line {reader.line_num}: {error}.") from None
        if header:
            return rows
    wanted = ", and one named ".join(" or ".join(map(repr, group)) for group in required)
    raise UsageError(f"{path} has no header with a column named {wanted}.")


def _column_names(cells: list[str]) -> list[str]:
    names = [re.sub(r"[\s_-]", "", cell.lower()) for cell in cells]
    return [SYNONYMS[name] if name in SYNONYMS and SYNONYMS[name] not in names else name for name in names]


def _refuse_repeats(header: list[str], required: Sequence[Sequence[str]], path: Path) -> None:
    for name in (name for group in required for name in group):
        if header.count(name) > 1:
            raise UsageError(f"{path} has more than one {name!r} column. Remove the others.")


def format_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(header)
    writer.writerows([f"'{c}" if isinstance(c, str) and FORMULA.match(c) else c for c in row] for row in rows)
    return text.getvalue().encode(errors="surrogateescape")


def _unprotect(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and FORMULA.match(cell) else cell
