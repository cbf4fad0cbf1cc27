"""JSON and JSON lines: Label Studio's tasks, flat records, or one object from paths to classes."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from ssal_cli.common.errors import UsageError
from ssal_cli.labels.answer import Answer, Entry
from ssal_cli.labels.formats import cvat, label_studio, table
from ssal_cli.sources.columns import EXTENSION
from ssal_cli.sources.tables import read_text, table_of


def read(path: Path) -> Iterable[Answer]:
    content = _parsed(read_text(path), str(path))
    if isinstance(content, dict) and "categories" in content:
        raise UsageError(f"{path} is in COCO format, which ssal does not read. {cvat.ADVICE}")
    if isinstance(content, dict) and content and all(map(EXTENSION.search, content)):
        content = [{"path": name, "label": label} for name, label in content.items()]
    records = content if isinstance(content, list) else [content]
    return _answers(dict(enumerate(records, 1)), path, "record")


def read_lines(path: Path) -> Iterable[Answer]:
    lines = enumerate(read_text(path).split("\n"), 1)
    records = {number: _parsed(line, f"{path}, line {number},") for number, line in lines if line.strip()}
    return _answers(records, path, "line")


def _answers(records: Mapping[int, Any], path: Path, unit: str) -> Iterable[Answer]:
    if not records:
        return []
    for number, record in records.items():
        if not isinstance(record, dict):
            raise UsageError(f"{path}, {unit} {number}: not an object with an image and its class.")
    if any(isinstance(record.get("data"), dict) for record in records.values()):
        return label_studio.read(list(records.values()), path)
    flat = {number: {key: _cell(value) for key, value in each.items()} for number, each in records.items()}
    return table.read(table_of(path, flat, unit), Entry.TYPED)


def _cell(value: Any) -> str:
    """A value as Label Studio writes it into a CSV file."""
    if value is None:
        return ""
    return value.strip() if isinstance(value, str) else json.dumps(value)


def _parsed(text: str, where: str) -> Any:
    try:
        # pandas and Python write NaN for a missing value.
        return json.loads(text, parse_constant=lambda name: None)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{where} does not hold valid JSON: {error}.") from None
