"""Means, spreads and paired differences over the seeds of a comparison."""

from collections.abc import Sequence
from statistics import fmean, stdev
from typing import Any

from ssal_cli.reporting.metrics import DIAGNOSTICS
from ssal_cli.reporting.runs import BASELINE, Arm, Runs, scoring_of

Row = dict[str, Any]
Table = list[tuple[str, ...]]
"""For people to read, header first."""
DIFFERENCES = {"over_random": "Over random", "over_no_fa": "Over no FA", "over_baseline": "Over the baseline"}
LEAST_LEAD = 4
"""Images. McNemar's test finds no smaller lead at the 95% level, however well the seeds agree."""


def summarize(results: Runs) -> list[Row]:
    """A row for each arm and round. A difference pairs the runs that share a seed."""
    cells: dict[tuple[int, Arm], dict[int, Row]] = {}
    for (arm, seed), result in results.items():
        scoring = scoring_of(result)._asdict()
        for scores in result["history"]:
            row = {**scores, "scoring": scoring}
            # Before the first selection all strategies have the same model.
            cells.setdefault((row["round"], arm if row["round"] else arm.with_random), {})[seed] = row
    rows = []
    for (number, arm), runs in sorted(cells.items(), key=lambda cell: cell[0][0]):
        accuracies = [run["accuracy"] for run in runs.values()]
        first = next(iter(runs.values()))
        row = arm._asdict() | {"round": number, "labeled": first["labeled"], "seeds": len(runs)}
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
        rows.append(row | first["scoring"])
    return rows


def leader(results: Runs) -> Arm | None:
    """The arm whose last round beats every other's by more than the noise of seeds and images, if any."""
    finals: dict[Arm, dict[int, float]] = {}
    for (arm, seed), result in results.items():
        finals.setdefault(arm, {})[seed] = result["history"][-1]["accuracy"]
    if len(finals) < 2:
        return None
    top = max(finals, key=lambda arm: fmean(finals[arm].values()))
    own, scored = finals.pop(top), min(scoring_of(result).scored for result in results.values())
    for other in finals.values():
        lead, noise = mean_and_interval([own[seed] - other[seed] for seed in own if seed in other])
        if lead is None or noise is None or lead <= noise or round(lead * scored, 6) < LEAST_LEAD:
            return None
    return top


def caption(runs: Runs) -> str:
    """What was scored, with which backbone, and whether class names helped. Every table carries it."""
    if not runs:
        return "No run has finished yet."
    scorings = [(arm, scoring_of(run)) for (arm, _), run in runs.items()]
    counts = sorted({each.scored for _, each in scorings})
    images = f"{counts[0]:,}" if len(counts) == 1 else f"{counts[0]:,} to {counts[-1]:,}"
    scored_on = " or the ".join(dict.fromkeys(each.scored_on for _, each in scorings))
    backbones = ", ".join(dict.fromkeys(each.backbone for _, each in scorings))
    by_names = ", ".join(dict.fromkeys(arm.method for arm, each in scorings if each.names))
    names = f"Class names were used by: {by_names}." if by_names else "Class names were not used."
    # Only an earlier release wrote such runs.
    unequal = ", which differs from run to run" * ("unlabelled pool" in scored_on)
    return f"Scored on the {scored_on}{unequal} ({images} images). Backbone: {backbones}. {names}"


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


def cells_of(rows: list[Row]) -> Table:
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
    lines = ([cell.replace("|", r"\|") for cell in cells] for cells in [header, ["---"] * len(header), *body])
    return "".join(f"| {' | '.join(cells)} |\n" for cells in lines)
