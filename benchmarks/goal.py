"""What a goal costs, and how often it is declared wrongly. Each run is kept, so a stopped call continues.

    python -m benchmarks.goal cost --out DIR --batch 20 trashnet=0.95
    python -m benchmarks.goal validity --out DIR trashnet=0.95 grocery=0.95

A source is anything labelled that `ssal init` takes.
"""

import json
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Sequence
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from benchmarks.goal_runs import MODELS, Simulation
from ssal_cli.cli.output import table
from ssal_cli.common.files import write_file

Run = list[dict[str, Any]]
"""A `Look` after each batch."""


def kept(
    options: Namespace, source: str, goal: float, seed: int, name: str, work: Callable[[Simulation], Any]
) -> Any:
    file = options.out / f"{Path(source).stem}-{goal}-{options.pool_size}-{options.batch}-{name}-{seed}.json"
    if not file.exists():
        with TemporaryDirectory() as folder:
            result = work(Simulation(Path(folder, "project"), source, goal, seed, options.pool_size))
        write_file(file, json.dumps(result, default=asdict).encode())
    return json.loads(file.read_text())


def runs(options: Namespace, source: str, goal: float, model: str) -> list[Run]:
    return [
        kept(options, source, goal, seed, model, lambda each: each.run(options.batch, MODELS[model]))
        for seed in options.seeds
    ]


def cost(options: Namespace, source: str, goal: float) -> list[Sequence[object]]:
    own = runs(options, source, goal, "default")
    curves = [
        kept(options, source, goal, seed, "margin", lambda each: each.margin_baseline(options.batch))
        for seed in options.seeds
    ]
    columns = (
        [curve[-1][0] for curve in curves],
        [next(look["answers"] for look in run if look["truth"] >= goal) for run in own],
        [run[-1]["answers"] for run in own],
        [run[-1]["shown"]["checks"] for run in own],
    )
    counts = [f"{np.mean(each):,.0f} ({min(each):,} to {max(each):,})" for each in columns]
    return [(Path(source).stem, f"{goal:.0%}", *counts, f"{np.mean([run[-1]['truth'] for run in own]):.1%}")]


def validity(options: Namespace, source: str, goal: float) -> list[Sequence[object]]:
    lines: list[Sequence[object]] = []
    for model in MODELS:
        own = runs(options, source, goal, model)
        wrong = sum(run[-1]["truth"] < goal for run in own)
        too_high = sum(any(look["shown"]["lower"] > look["truth"] + 1e-9 for look in run) for run in own)
        answers = round(np.mean([run[-1]["answers"] for run in own]))
        lines.append((Path(source).stem, f"{goal:.0%}", model, len(own), wrong, too_high, answers))
    return lines


HEADERS = {
    cost: (
        "Data",
        "Goal",
        "Margin, truly there",
        "ssal, truly there",
        "ssal, declared",
        "Checks",
        "Truth then",
    ),
    validity: ("Data", "Goal", "Model", "Runs", "Declared wrongly", "Bound ever too high", "Mean answers"),
}


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=["cost", "validity"])
    parser.add_argument("sources", nargs="+", metavar="SOURCE=GOAL")
    parser.add_argument("--out", type=Path, required=True, help="Holds the runs. Empty it after a change.")
    parser.add_argument("--batch", type=int, default=20)
    parser.add_argument("--pool-size", type=int, help="Each seed then draws its own part of the source.")
    parser.add_argument("--runs", type=int, default=3, help="For each source and model.")
    parser.add_argument("--first-seed", type=int, default=0)
    options = parser.parse_args()
    options.seeds = range(options.first_seed, options.first_seed + options.runs)
    measure = cost if options.measure == "cost" else validity
    pairs = [text.rpartition("=") for text in options.sources]
    lines = [line for source, _, goal in pairs for line in measure(options, source, float(goal))]
    print(*table([HEADERS[measure], *lines]), sep="\n")


if __name__ == "__main__":
    main()
