"""`init`, `status` and `list`."""

from collections.abc import Mapping
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from ssal_cli.cli.goal import progress_lines
from ssal_cli.cli.options import DEFAULT_PROJECT, Json, ProjectFolder
from ssal_cli.cli.output import show, table

CLASSES_SHOWN = 12


def init(
    source: Annotated[
        str, Argument(help="A data set's name, hf:owner/name, a folder, a CSV of paths or an .npz.")
    ],
    per_class: Annotated[
        int | None,
        Option(metavar="N", help="Simulate: hide the source's labels, and start with this many a class."),
    ] = None,
    test: Annotated[str | None, Option(metavar="PATH", help="Labelled images to score on.")] = None,
    labels: Annotated[
        Path | None, Option(metavar="PATH", help="Labels that you already have: a file or class folders.")
    ] = None,
    hold_out: Annotated[
        list[str] | None,
        Option(
            metavar="FOLDER", help="A subfolder, such as a site, to score on and never train on. Repeatable."
        ),
    ] = None,
    classes: Annotated[str, Option(metavar="A,B,C", help="Class names, if you know them.")] = "",
    pool_size: Annotated[int | None, Option(metavar="N", help="Keep a random subset of this size.")] = None,
    seed: Annotated[
        int,
        Option(metavar="S", help="The seed that draws the subset and the first labels."),
    ] = 0,
    project: ProjectFolder = DEFAULT_PROJECT,
    as_json: Json = False,
) -> None:
    """Start a project from a source of images.

    A named data set, or a labelled source with --per-class, is a simulation: its labels are hidden until
    `ssal label` reveals them. With any other source you give the labels, and subfolders are not classes.
    """
    from ssal_cli.commands.init import init

    names = [name.strip() for name in classes.split(",") if name.strip()]
    result = init(
        project.expanduser(), source, per_class, test, labels, names, pool_size, seed, hold_out or ()
    )
    show_status(result, as_json)


def status(
    files: Annotated[
        bool, Option("--files", help="List unreadable, changed, skipped and duplicate files.")
    ] = False,
    project: ProjectFolder = DEFAULT_PROJECT,
    as_json: Json = False,
) -> None:
    """Show where the project stands, and what to run next."""
    from ssal_cli.commands.status import file_report, status
    from ssal_cli.project.store import Project

    opened = Project(project)
    report = file_report(opened) if files else {}
    rows = [(kind.title(), f"{path}: {why}") for kind, found in report.items() for path, why in found.items()]
    show_status(dict(status(opened)) | ({"files": report} if files else {}), as_json, *rows)


def show_status(result: Mapping[str, Any], as_json: bool, *more: tuple[str, str]) -> None:
    classes = result["classes"]
    names = ", ".join(classes[:CLASSES_SHOWN]) + ", ..." * (len(classes) > CLASSES_SHOWN)
    others = "".join(f", {result[key]:,} {key}" for key in ("audited", "skipped") if result[key])
    waiting = f", {result['waiting']:,} still to read" if result["waiting"] else ""
    rows = [
        ("Project", result["project"]),
        ("Source", result["source"] + " (simulation)" * result["simulation"]),
        ("Round", result["round"]),
        (
            "Images",
            "{pool:,} in the pool, {test:,} for testing, {unreadable:,} unreadable".format(**result)
            + waiting,
        ),
        ("Labels", "{labeled:,} given, {pending:,} pending".format(**result) + others),
        ("Classes", f"{len(classes)}: {names}" if classes else "none yet"),
        ("Model", result["model"]),
    ]
    show(result, as_json, *table([*rows, *more]), *progress_lines(result))


class Kind(StrEnum):
    methods = "methods"
    strategies = "strategies"
    presets = "presets"
    datasets = "datasets"


def list_names(
    kind: Annotated[Kind, Argument(help="Which kind of name to list.")],
    project: ProjectFolder = DEFAULT_PROJECT,
    as_json: Json = False,
) -> None:
    """List the names that other commands accept."""
    from ssal_cli import methods, strategies
    from ssal_cli.config.presets import PRESETS
    from ssal_cli.sources.locate import DATASETS

    names = {
        "methods": methods.REGISTRY.names(),
        "strategies": strategies.REGISTRY.names(),
        "presets": [*PRESETS],
        "datasets": [*DATASETS],
    }[kind]
    show({"names": names}, as_json, *names)
