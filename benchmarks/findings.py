"""Figures against their targets, and the tables behind them, as Markdown."""

import sys
import traceback
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

from benchmarks.bench import Unavailable

MET, MISSED, NOT_MEASURED, FAILED = "met", "**missed**", "not measured", "**failed**"


class Row(NamedTuple):
    name: str
    figure: str
    target: str
    verdict: str


@dataclass(frozen=True)
class Target:
    name: str
    bound: float
    unit: str
    at_most: bool = False

    def __str__(self) -> str:
        return f"{'≤' if self.at_most else '≥'} {self.bound:g}{self.unit}"

    def judge(self, value: float) -> Row:
        met = value <= self.bound if self.at_most else value >= self.bound
        return Row(self.name, f"{number(value)}{self.unit}", str(self), MET if met else MISSED)


@dataclass
class Table:
    title: str
    note: str
    header: Sequence[str]
    lines: list[Sequence[object]] = field(default_factory=list)

    def add(self, *cells: object) -> None:
        self.lines.append(cells)
        print("   ", _line(cells), file=sys.stderr, flush=True)


@dataclass
class Findings:
    rows: list[Row] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)

    @property
    def failed(self) -> bool:
        return any(row.verdict == FAILED for row in self.rows)

    def add(self, row: Row) -> None:
        self.rows.append(row)
        print(_line(row), file=sys.stderr, flush=True)

    def table(self, title: str, note: str, *header: str) -> Table:
        self.tables.append(Table(title, note, header))
        return self.tables[-1]

    @contextmanager
    def attempt(self, *targets: Target | str) -> Iterator[None]:
        """If the block cannot measure these, say why in their rows, and let the run go on."""
        try:
            yield
            return
        except Unavailable as error:
            reason, verdict = str(error), NOT_MEASURED
        except Exception as error:
            traceback.print_exc()
            reason, verdict = f"{type(error).__name__}: {error}"[:200], FAILED
        for target in targets:
            name, bound = (target, "") if isinstance(target, str) else (target.name, str(target))
            self.add(Row(name, reason, bound, verdict))

    def markdown(self) -> str:
        parts = [markdown_table(("Measure", "Figure", "Target", "Verdict"), self.rows)] if self.rows else []
        for table in self.tables:
            if table.lines:
                parts += [f"### {table.title}", table.note, markdown_table(table.header, table.lines)]
        return "\n\n".join(parts)


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:#.3g}"


def markdown_table(header: Sequence[str], lines: Iterable[Sequence[object]]) -> str:
    return "\n".join([_line(header), "|" + "---|" * len(header), *map(_line, lines)])


def _line(cells: Sequence[object]) -> str:
    texts = (number(cell) if isinstance(cell, float) else str(cell) for cell in cells)
    return "| " + " | ".join(" ".join(text.split()).replace("|", r"\|") for text in texts) + " |"
