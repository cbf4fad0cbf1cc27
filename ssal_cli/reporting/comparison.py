"""Means, spreads and paired differences over the seeds of a comparison."""

import re
from collections.abc import Sequence
from statistics import fmean, stdev
from typing import Any

from ssal_cli.reporting.metrics import DIAGNOSTICS
from ssal_cli.reporting.runs import BASELINE, Arm, Runs
from ssal_cli.sources.tables import format_table

Row = dict[str, Any]
DIFFERENCES = {"over_random": "Over random", "over_no_fa": "Over no FA", "over_baseline": "Over the baseline"}


def summarize(results: Runs) -> list[Row]:
    """A row for each arm and round. A difference pairs the runs that share a seed."""
    cells: dict[tuple[int, Arm], dict[int, Row]] = {}
    for (arm, seed), result in results.items():
        for row in result["history"]:
            # Before the first selection all strategies have the same model.
            cells.setdefault((row["round"], arm if row["round"] else arm.with_random), {})[seed] = row
    rows = []
    for (number, arm), runs in sorted(cells.items(), key=lambda cell: cell[0][0]):
        accuracies = [run["accuracy"] for run in runs.values()]
        row = arm._asdict() | {
            "round": number,
            "labeled": next(iter(runs.values()))["labeled"],
            "seeds": len(runs),
        }
        row |= {"accuracy": fmean(accuracies), "deviation": stdev(accuracies) if len(runs) > 1 else None}
        for name, rival in zip(DIFFERENCES, (arm.with_random, arm.without_fa, BASELINE), strict=True):
            others = cells.get((number, rival), {}) if rival != arm else {}
            differences = [
                runs[seed]["accuracy"] - others[seed]["accuracy"] for seed in runs if seed in others
            ]
            row[name], row[f"{name}_interval"] = mean_and_interval(differences)
        for name in DIAGNOSTICS:
            known = [run[name] for run in runs.values() if run.get(name) is not None]
            row[name] = fmean(known) if known else None
        for name in ("train_seconds", "select_seconds"):
            row[name] = fmean(run[name] or 0 for run in runs.values())
        rows.append(row)
    return rows


def arm_of(row: Row) -> Arm:
    return Arm(*(row[field] for field in Arm._fields))


def mean_and_interval(values: list[float]) -> tuple[float | None, float | None]:
    """The mean, and half the width of its 95% interval by Student's t."""
    if len(values) < 2:
        return (values[0] if values else None), None
    from scipy.special import stdtrit

    return fmean(values), float(stdtrit(len(values) - 1, 0.975) * stdev(values) / len(values) ** 0.5)


def points(mean: float | None, spread: float | None = None, sign: str = "") -> str:
    """Fractions of 1, written as percentage points."""
    if mean is None:
        return ""
    return f"{100 * mean:{sign}.1f}" + ("" if spread is None else f" ± {100 * spread:.1f}")


def cells_of(rows: list[Row]) -> list[tuple[str, ...]]:
    shown = [name for name in DIFFERENCES if name != "over_no_fa" or any(row["fa"] for row in rows)]
    header = ("Method", "Strategy", "Labels", "Seeds", "Accuracy, %", *(DIFFERENCES[name] for name in shown))
    return [(*header, "Train, s")] + [
        (
            arm_of(row).method,
            row["strategy"],
            str(row["labeled"]),
            str(row["seeds"]),
            points(row["accuracy"], row["deviation"]),
            *(points(row[name], row[f"{name}_interval"], "+") for name in shown),
            f"{row['train_seconds']:.0f}",
        )
        for row in rows
    ]


def markdown_table(header: Sequence[str], *body: Sequence[str]) -> str:
    return "".join(f"| {' | '.join(cells)} |\n" for cells in [header, ["---"] * len(header), *body])


def to_csv(rows: list[Row]) -> bytes:
    return format_table(list(rows[0]) if rows else [], [list(row.values()) for row in rows])


def to_markdown(rows: list[Row]) -> bytes:
    return markdown_table(*cells_of(rows)).encode()


def to_latex(rows: list[Row]) -> bytes:
    table = cells_of(rows)
    header, *body = (
        " & ".join(re.sub(r"[%_&#$]", r"\\\g<0>", cell) for cell in cells).replace("±", r"$\pm$") + r" \\"
        for cells in table
    )
    begin = rf"\begin{{tabular}}{{{'ll'.ljust(len(table[0]), 'r')}}}"
    return "\n".join([begin, r"\hline", header, r"\hline", *body, r"\hline", r"\end{tabular}", ""]).encode()
