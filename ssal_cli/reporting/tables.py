"""Writing a comparison's tables and its chart into its folder."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypedDict

from ssal_cli.common.files import write_file
from ssal_cli.reporting.comparison import Row, Table, caption, cells_of, markdown_table, summarize
from ssal_cli.reporting.curves import to_svg
from ssal_cli.reporting.goal_runs import GoalRow, goal_cells, goal_rows, with_common_rounds
from ssal_cli.reporting.runs import Runs
from ssal_cli.sources.tables import format_table

LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "±": r"$\pm$"}


class Tables(TypedDict):
    rows: list[Row]
    goal_rows: list[GoalRow]
    caption: str


def write_tables(folder: Path, runs: Runs) -> Tables:
    rows, to_goal, note = summarize(with_common_rounds(runs)), goal_rows(runs), caption(runs)
    if rows:
        _write(folder / "results", rows, cells_of(rows), note)
        write_file(folder / "results.svg", to_svg(rows))
    if to_goal:
        _write(folder / "goal", to_goal, goal_cells(to_goal), note)
    return Tables(rows=rows, goal_rows=to_goal, caption=note)


def _write(stem: Path, rows: Sequence[Mapping[str, Any]], table: Table, note: str) -> None:
    write_file(stem.with_suffix(".csv"), format_table(list(rows[0]), [list(row.values()) for row in rows]))
    write_file(stem.with_suffix(".md"), f"{markdown_table(*table)}\n{note}\n".encode())
    write_file(stem.with_suffix(".tex"), _latex_table(table, note))


def _latex_table(table: Table, note: str) -> bytes:
    header, *body = (" & ".join(map(_latex, cells)) + r" \\" for cells in table)
    begin = rf"\begin{{tabular}}{{{'ll'.ljust(len(table[0]), 'r')}}}"
    footer = rf"\multicolumn{{{len(table[0])}}}{{l}}{{\footnotesize {_latex(note)}}} \\"
    lines = [begin, r"\hline", header, r"\hline", *body, r"\hline", footer, r"\end{tabular}", ""]
    return "\n".join(lines).encode()


def _latex(text: str) -> str:
    return re.sub(r"[%_&#${}\\~^±]", lambda found: LATEX.get(found[0], f"\\{found[0]}"), text)
