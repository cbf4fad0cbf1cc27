"""`run`, `compare` and `report`."""

import re
from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option

from ssal_cli import methods, strategies
from ssal_cli.cli import options
from ssal_cli.cli.evaluate import show_scores
from ssal_cli.cli.output import show, table
from ssal_cli.common.errors import UsageError

Rounds = Annotated[
    int | None,
    Option(
        metavar="R",
        help="How often to select, label and train again. A goal needs none.",
    ),
]


def run(
    context: Context,
    budget: options.Budget,
    rounds: Rounds = None,
    strategy: options.Strategy = None,
    ssl: options.Method = None,
    fa: options.Realign = False,
    da: options.Align = None,
    names: options.Names = None,
    preset: options.Preset = None,
    backbone: options.Backbone = None,
    weights: options.Weights = None,
    image_size: options.ImageSize = None,
    tune: options.Tune = None,
    steps: options.Steps = None,
    seed: options.Seed = None,
    device: options.Device = None,
    config: options.ConfigFile = None,
    assignments: options.Assignments = None,
    project: options.ProjectFolder = options.DEFAULT_PROJECT,
    as_json: options.Json = False,
) -> None:
    """Run a simulation up to a round or its goal, and score it. The same command continues a stopped run."""
    from ssal_cli.commands.run import run
    from ssal_cli.project.store import Project

    show_scores(run(Project(project), rounds, budget, options.overrides(context, "both")), as_json)


def compare(
    context: Context,
    source: Annotated[str, Argument(help="A labelled source, as for `init`.")],
    out: Annotated[Path, Option(metavar="DIR", help="Holds the runs and the tables.")],
    rounds: Annotated[
        int | None,
        Option(metavar="R", help="Of selection. By default 1, or with --goal as many as it takes."),
    ] = None,
    goal: Annotated[
        float | None, Option(metavar="ACCURACY", help="Compare by the answers until this goal, such as 0.95.")
    ] = None,
    budget: options.Budget = 100,
    method_names: Annotated[
        str, Option("--ssl", metavar="A,B", help="Methods to compare.")
    ] = methods.DEFAULT,
    strategy: Annotated[str, Option(metavar="A,B", help="Strategies, beside random.")] = strategies.DEFAULT,
    seeds: Annotated[str, Option(metavar="0,1,2", help="Each draws its own first labels.")] = "0,1,2",
    with_fa: Annotated[bool, Option("--fa", help="Run each method with re-alignment as well.")] = False,
    vary: Annotated[
        list[str] | None, Option(metavar="KEY=A,B", help="Also run with each of these values. Repeatable.")
    ] = None,
    per_class: Annotated[int, Option(metavar="N", help="Labels a class to start with.")] = 1,
    pool_size: Annotated[int | None, Option(metavar="N", help="Use a random subset of this size.")] = None,
    test: Annotated[
        str | None,
        Option(
            metavar="PATH", help="Labelled images to score on. By default the source's, or a fifth of it."
        ),
    ] = None,
    shard: Annotated[str, Option(metavar="I/N", help="Do only this share of the runs, from 0/N on.")] = "0/1",
    da: options.Align = None,
    names: options.Names = None,
    preset: options.Preset = None,
    backbone: options.Backbone = None,
    weights: options.Weights = None,
    image_size: options.ImageSize = None,
    tune: options.Tune = None,
    steps: options.Steps = None,
    device: options.Device = None,
    config: options.ConfigFile = None,
    assignments: options.Assignments = None,
    project: Annotated[Path | None, Option(hidden=True)] = None,
    as_json: options.Json = False,
) -> None:
    """Compare methods and strategies over seeds, beside the supervised and random baselines."""
    share = re.fullmatch(r"(\d+)/(\d+)", shard)
    if not share:
        raise UsageError(f"--shard takes I/N, such as 0/2, not {shard!r}.")
    if not (_names(seeds) and all(seed.isdecimal() for seed in _names(seeds))):
        raise UsageError(f"--seeds takes whole numbers, such as 0,1,2, not {seeds!r}.")
    varied: dict[str, list[str]] = {}
    for assignment in vary or []:
        key, _, values = assignment.partition("=")
        if not _names(values):
            raise UsageError(f"--vary takes KEY=A,B, not {assignment!r}.")
        varied.setdefault(key.strip(), []).extend(_names(values))
    overrides = options.overrides(context, "training")
    if rounds is None and goal is None:
        rounds = 1

    from ssal_cli.commands.compare import Protocol, arms_of, compare
    from ssal_cli.reporting.comparison import cells_of
    from ssal_cli.reporting.goal_runs import goal_cells

    result = compare(
        out,
        Protocol(source, per_class, pool_size, rounds, budget, overrides, test, goal),
        arms_of(_names(method_names), with_fa, _names(strategy), varied),
        [int(seed) for seed in _names(seeds)],
        (int(share[1]), int(share[2])),
    )
    lines = [
        *table(cells_of(result["rows"]) if goal is None else goal_cells(result["goal_rows"])),
        result["caption"],
        "Means are ± one standard deviation. Differences are paired by seed, ± their 95% interval.",
        f"The baseline is supervised training on random labels. The tables and the chart are in {out}.",
    ]
    show(result, as_json, *lines, *[f"Missing: {name}" for name in result["missing"]])


def report(
    out: Annotated[Path, Option(metavar="FILE.html", help="Where to write the page.")],
    folder: Annotated[
        Path | None, Argument(help="A comparison's folder, or a project. By default, --project.")
    ] = None,
    device: options.Device = None,
    project: options.ProjectFolder = options.DEFAULT_PROJECT,
    as_json: options.Json = False,
) -> None:
    """Write one self-contained page about a project or a comparison."""
    from ssal_cli.commands.report import report

    result = report((folder or project).expanduser(), out.expanduser(), device or "auto")
    show(result, as_json, f"Wrote {result['out']}")


def _names(listed: str) -> list[str]:
    return list(dict.fromkeys(name.strip() for name in listed.split(",") if name.strip()))
