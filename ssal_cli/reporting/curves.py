"""A comparison's rows as curves over the number of labels."""

from ssal_cli.reporting.charts import Curve, for_file, line_chart
from ssal_cli.reporting.comparison import Row, arm_of
from ssal_cli.reporting.runs import BASELINE, Arm

FEW_ARMS = 6
"""Up to here one panel holds them all."""


def rows_by_arm(rows: list[Row]) -> dict[Arm, list[Row]]:
    """Each begins with the round 0 that its family shares."""
    starts = {arm_of(row): [row] for row in rows if not row["round"]}
    arms: dict[Arm, list[Row]] = {}
    for row in rows:
        arm = arm_of(row)
        own = arms.setdefault(arm, [*starts.get(arm.with_random, [])])
        if row["round"]:
            own.append(row)
    families = list(dict.fromkeys(arm.family for arm in arms))
    return dict(sorted(arms.items(), key=lambda item: families.index(item[0].family)))


def curve_of(arm: Arm, rows: list[Row], key: str, short: bool = False) -> Curve:
    """Accuracy has a band of one standard deviation."""
    points = []
    for row in rows:
        if (value := row[key]) is not None:
            spread = (row["deviation"] or 0) if key == "accuracy" else 0
            points.append((row["labeled"], value, value - spread, value + spread))
    name = arm.strategy if short and arm != BASELINE else f"{arm.method}, {arm.strategy}"
    return Curve(name, points, reference=arm == BASELINE)


def accuracy_chart(rows: list[Row], narrow: bool = False) -> str:
    """Many arms get a panel for each method, with the baseline in all."""
    arms = rows_by_arm(rows)
    if len(arms) <= FEW_ARMS:
        return line_chart({"": [curve_of(arm, own, "accuracy") for arm, own in arms.items()]}, narrow=narrow)
    baseline = [curve_of(BASELINE, arms.pop(BASELINE), "accuracy")] if BASELINE in arms else []
    panels: dict[str, list[Curve]] = {}
    for arm, own in arms.items():
        panels.setdefault(arm.method, [*baseline]).append(curve_of(arm, own, "accuracy", short=True))
    return line_chart(panels, narrow=narrow)


def to_svg(rows: list[Row]) -> bytes:
    return for_file(accuracy_chart(rows))
