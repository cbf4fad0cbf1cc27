"""The report on a comparison."""

from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

from ssal_cli.common.progress import track
from ssal_cli.reporting.comparison import caption, cells_of, leader, summarize
from ssal_cli.reporting.curves import FEW_ARMS, accuracy_chart, curve_of, rows_by_arm
from ssal_cli.reporting.exhibits import Gallery, kept
from ssal_cli.reporting.goal_runs import goal_cells, goal_rows, with_common_rounds
from ssal_cli.reporting.metrics import DIAGNOSTICS
from ssal_cli.reporting.page import Classes, Map, classes_of, diagnostics_charts, inline, map_of, render
from ssal_cli.reporting.runs import Arm, Runs, run_file

MAPS = 6


class Exhibit(NamedTuple):
    arm: Arm
    seed: int
    galleries: list[Gallery]
    map: Map | None


def comparison_page(folder: Path, protocol: dict[str, Any], runs: Runs) -> str:
    comparable = with_common_rounds(runs)
    rows = summarize(comparable)
    arms = rows_by_arm(rows)
    last = [own[-1] for own in arms.values()]
    finished = list(dict.fromkeys(arm for arm, _ in runs))
    ranked = sorted(finished, key=lambda arm: -arms[arm][-1]["accuracy"] if arm in arms else 0)
    seeds = sorted({seed for _, seed in runs})
    best_seed = next(seed for seed in seeds if (ranked[0], seed) in runs)
    curves = {title: [curve_of(*arm, key) for arm in arms.items()] for key, title in DIAGNOSTICS.items()}
    return render(
        "comparison.html",
        title=folder.absolute().name,
        protocol=protocol,
        seeds=seeds,
        runs=len(runs),
        missing=[
            run_file(folder, arm, seed).stem for arm in finished for seed in seeds if (arm, seed) not in runs
        ],
        caption=caption(runs),
        goal_table=goal_cells(goal_rows(runs)),
        final_table=cells_of(last),
        earlier_table=cells_of([row for row in rows if row not in last]),
        last=last,
        clear_lead=bool(rows) and leader(comparable) is not None,
        best=max(last, key=lambda row: row["accuracy"], default=None),
        best_run=(ranked[0], best_seed),
        accuracy_charts=[inline(accuracy_chart(rows, narrow)) for narrow in (False, True) if rows],
        diagnostics_charts=diagnostics_charts(curves) if len(arms) <= FEW_ARMS else [],
        classes=_classes(runs[ranked[0], best_seed]["journal"]),
        exhibits=_exhibits(folder, ranked, seeds),
    )


def _classes(journal: list[dict[str, Any]]) -> Classes:
    """A comparison's run is a simulation, in which labels are only ever added and no class is renamed."""
    last = {event["event"]: event for event in journal}
    labels = Counter(
        name for event in journal if event["event"] in ("init", "labels") for _, name in event["labels"]
    )
    predicted = Counter(dict(zip(last["train"]["classes"], last["train"]["predicted"], strict=True)))
    return classes_of(last["init"]["classes"], labels, predicted, last["evaluate"]["metrics"])


def _exhibits(folder: Path, ranked: list[Arm], seeds: list[int]) -> list[Exhibit]:
    """The most accurate run of each strategy, among those that kept their pictures."""
    chosen: dict[str, tuple[Arm, int]] = {}
    for arm in ranked:
        for seed in seeds:
            if len(chosen) < MAPS and run_file(folder, arm, seed, "h5").exists():
                chosen.setdefault(arm.strategy, (arm, seed))
    exhibits = []
    with track("Drawing maps", len(chosen)) as advance:
        for arm, seed in chosen.values():
            galleries, sample = kept(run_file(folder, arm, seed, "h5"))
            exhibits.append(Exhibit(arm, seed, galleries, map_of(sample)))
            advance()
    return exhibits
