"""`clean`."""

from typing import Annotated

from typer import Option

from ssal_cli.cli.options import DEFAULT_PROJECT, Json, ProjectFolder
from ssal_cli.cli.output import show, table


def clean(
    dry_run: Annotated[bool, Option("--dry-run", help="Only show what would be freed.")] = False,
    keep_features: Annotated[
        bool,
        Option("--keep-features", help="Keep the features, which are small and take longest to compute."),
    ] = False,
    project: ProjectFolder = DEFAULT_PROJECT,
    as_json: Json = False,
) -> None:
    """Free the disk of what can be computed again.

    That is the cache, which all projects share, and the project's outputs of earlier rounds. Labels, models,
    downloads and your images stay.
    """
    from rich.filesize import decimal

    from ssal_cli.commands.clean import clean
    from ssal_cli.project.store import Project
    from ssal_cli.sources.folders import PROJECT_MARKER

    is_project = (project.expanduser() / PROJECT_MARKER).is_file()
    result = clean(Project(project) if is_project else None, dry_run, keep_features)
    rows = [
        ("Cache", result["cache"]),
        ("Project", result["project"] or f"none in {project}"),
        *((kind.capitalize(), decimal(size)) for kind, size in result["kinds"].items()),
        ("Can be freed" if dry_run else "Freed", decimal(result["bytes"])),
    ]
    show(result, as_json, *table(rows))
