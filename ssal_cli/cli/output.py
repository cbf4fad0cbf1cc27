"""Results on standard output, as text or as one JSON object."""

import json
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any


def show(result: Mapping[str, Any], as_json: bool, *lines: str) -> None:
    if as_json:
        print(json.dumps(result))
        return
    # Class and file names are users' text, and must not reach the terminal as control codes.
    for line in (*lines, *([f"Next: {result['next']}"] if "next" in result else [])):
        text = "".join(each if each.isprintable() else ascii(each)[1:-1] for each in line)
        print(text.encode(sys.stdout.encoding, "backslashreplace").decode(sys.stdout.encoding))
    sys.stdout.flush()


def show_error(message: str, as_json: bool) -> None:
    print(f"Error: {message}", file=sys.stderr)
    if as_json:
        print(json.dumps({"error": message}))


def table(rows: Iterable[Sequence[object]]) -> list[str]:
    cells = [[str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]
