"""A comparison by the answers that each run took to a goal."""

from statistics import fmean, stdev
from typing import TypedDict

from ssal_cli.reporting.comparison import Table, mean_and_interval, points
from ssal_cli.reporting.runs import Arm, Runs


class GoalOutcome(TypedDict):
    """Of one run."""

    goal: float
    reached: bool
    answers: int
    checks: int
    true_accuracy: float
    """Of the pool's given and delivered labels at the end, by the hidden ones."""
    truly_at: int | None
    """The labels of the first round whose pool was truly right enough, which no user could have known."""


class GoalRow(TypedDict):
    method: str
    strategy: str
    seeds: int
    reached: int
    """In how many seeds."""
    wrongly: int
    answers: float
    deviation: float | None
    over_random: float | None
    over_random_interval: float | None
    checks: float
    true_accuracy: float
    truly_at: float | None


def goal_rows(runs: Runs) -> list[GoalRow]:
    """A row for each arm, with means over its seeds. There are none without a goal."""
    arms: dict[Arm, dict[int, GoalOutcome]] = {}
    for (arm, seed), run in runs.items():
        if "goal" in run:
            arms.setdefault(arm, {})[seed] = run["goal"]
    rows = []
    for arm, by_seed in arms.items():
        own, rival = list(by_seed.values()), arms.get(arm.with_random, {}) if arm != arm.with_random else {}
        answers = [each["answers"] for each in own]
        truly = [each["truly_at"] for each in own if each["truly_at"] is not None]
        more, interval = mean_and_interval(
            [each["answers"] - rival[seed]["answers"] for seed, each in by_seed.items() if seed in rival]
        )
        rows.append(
            GoalRow(
                method=arm.method,
                strategy=arm.strategy,
                seeds=len(own),
                reached=sum(each["reached"] for each in own),
                wrongly=sum(each["reached"] and each["true_accuracy"] < each["goal"] for each in own),
                answers=fmean(answers),
                deviation=stdev(answers) if len(own) > 1 else None,
                over_random=more,
                over_random_interval=interval,
                checks=fmean(each["checks"] for each in own),
                true_accuracy=fmean(each["true_accuracy"] for each in own),
                truly_at=fmean(truly) if len(truly) == len(own) else None,
            )
        )
    return rows


def goal_cells(rows: list[GoalRow]) -> Table:
    def count(mean: float | None, spread: float | None = None, sign: str = "") -> str:
        return "" if mean is None else f"{mean:{sign},.0f}" + ("" if spread is None else f" ± {spread:,.0f}")

    header: tuple[str, ...] = (
        "Method",
        "Strategy",
        "Reached",
        "Answers",
        "Over random",
        "Checks",
        "Truly right, %",
        "First so at",
    )
    return [header] + [
        (
            row["method"],
            row["strategy"],
            f"{row['reached']} of {row['seeds']}" + f", {row['wrongly']} wrongly" * bool(row["wrongly"]),
            count(row["answers"], row["deviation"]),
            count(row["over_random"], row["over_random_interval"], "+"),
            count(row["checks"]),
            points(row["true_accuracy"]),
            count(row["truly_at"]),
        )
        for row in rows
    ]


def with_common_rounds(runs: Runs) -> Runs:
    """Runs to a goal part ways. Accuracies compare only in the rounds where all have as many labels."""
    if not any("goal" in run for run in runs.values()):
        return runs
    courses = [{(row["round"], row["labeled"]) for row in run["history"]} for run in runs.values()]
    common = set.intersection(*courses)
    return {
        key: run | {"history": [row for row in run["history"] if (row["round"], row["labeled"]) in common]}
        for key, run in runs.items()
    }
