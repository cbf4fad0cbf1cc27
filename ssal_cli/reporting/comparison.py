"""Means, spreads and paired differences over the seeds of a comparison."""

from collections.abc import Mapping
from statistics import fmean, stdev
from typing import Any, NamedTuple

from ssal_cli.sources.tables import format_table

Row = dict[str, Any]
HEADER = (
    "Method",
    "Strategy",
    "Labels",
    "Seeds",
    "Accuracy, %",
    "Over random",
    "Over the baseline",
    "Train, s",
)


class Arm(NamedTuple):
    ssl: str
    fa: bool
    strategy: str


BASELINE = Arm("supervised", False, "random")


def summarize(results: Mapping[tuple[Arm, int], dict[str, Any]]) -> list[Row]:
    """A row for each arm and round. A difference pairs the runs that share a seed."""
    cells: dict[tuple[int, Arm], dict[int, Row]] = {}
    for (arm, seed), result in results.items():
        for row in result["history"]:
            # Before the first selection all strategies have the same model.
            cells.setdefault((row["round"], arm if row["round"] else arm._replace(strategy="random")), {})[
                seed
            ] = row
    rows = []
    for (number, arm), runs in sorted(cells.items(), key=lambda cell: cell[0][0]):
        accuracies = [run["accuracy"] for run in runs.values()]
        row = arm._asdict() | {
            "round": number,
            "labeled": next(iter(runs.values()))["labeled"],
            "seeds": len(runs),
        }
        row |= {"accuracy": fmean(accuracies), "deviation": stdev(accuracies) if len(runs) > 1 else None}
        for name, rival in {
            "over_random": arm._replace(strategy="random"),
            "over_baseline": BASELINE,
        }.items():
            others = cells.get((number, rival), {}) if rival != arm else {}
            differences = [
                runs[seed]["accuracy"] - others[seed]["accuracy"] for seed in runs if seed in others
            ]
            row[name], row[f"{name}_interval"] = mean_and_interval(differences)
        for name in ("train_seconds", "select_seconds"):
            row[name] = fmean(run[name] or 0 for run in runs.values())
        rows.append(row)
    return rows


def mean_and_interval(values: list[float]) -> tuple[float | None, float | None]:
    """The mean, and half the width of its 95% interval by Student's t."""
    if len(values) < 2:
        return (values[0] if values else None), None
    from scipy.special import stdtrit

    return fmean(values), float(stdtrit(len(values) - 1, 0.975) * stdev(values) / len(values) ** 0.5)


def cells_of(rows: list[Row]) -> list[tuple[str, ...]]:
    def points(mean: float | None, spread: float | None, sign: str = "") -> str:
        return (
            ""
            if mean is None
            else f"{100 * mean:{sign}.1f}" + ("" if spread is None else f" ± {100 * spread:.1f}")
        )

    return [HEADER] + [
        (
            row["ssl"] + " +FA" * row["fa"],
            row["strategy"],
            str(row["labeled"]),
            str(row["seeds"]),
            points(row["accuracy"], row["deviation"]),
            points(row["over_random"], row["over_random_interval"], "+"),
            points(row["over_baseline"], row["over_baseline_interval"], "+"),
            f"{row['train_seconds']:.0f}",
        )
        for row in rows
    ]


def to_csv(rows: list[Row]) -> bytes:
    return format_table(list(rows[0]) if rows else [], [list(row.values()) for row in rows])


def to_markdown(rows: list[Row]) -> bytes:
    header, *body = cells_of(rows)
    return "".join(f"| {' | '.join(cells)} |\n" for cells in [header, ["---"] * len(header), *body]).encode()


def to_latex(rows: list[Row]) -> bytes:
    header, *body = (
        " & ".join(cells).replace("%", r"\%").replace("±", r"$\pm$") + r" \\" for cells in cells_of(rows)
    )
    lines = [
        r"\begin{tabular}{llrrrrrr}",
        r"\hline",
        header,
        r"\hline",
        *body,
        r"\hline",
        r"\end{tabular}",
        "",
    ]
    return "\n".join(lines).encode()
