"""`label`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ssal_cli.cli.options import DEFAULT_PROJECT, Json, ProjectFolder
from ssal_cli.cli.output import show
from ssal_cli.errors import UsageError


def label(
    file: Annotated[Path | None, Argument(help="Labels to import. In a simulation, leave it out.")] = None,
    new_class: Annotated[
        list[str] | None, Option(metavar="NAME", help="A new class that is not a typo.")
    ] = None,
    project: ProjectFolder = DEFAULT_PROJECT,
    as_json: Json = False,
) -> None:
    """Add labels: from a file, or in a simulation the batch's hidden ones."""
    from ssal_cli.project.store import Project
    from ssal_cli.workflow.label import ask_oracle, import_labels

    opened = Project(project)
    if file:
        result = import_labels(opened, file, new_class or [])
    elif opened.state.simulation:
        result = ask_oracle(opened)
    else:
        raise UsageError("Fill in the batch's label column, then run `ssal label FILE`.")
    lines = [
        "Added {added:,} labels and changed {changed:,}: {labeled:,} in all, {pending:,} pending.".format(
            **result
        )
    ]
    if result["new_classes"]:
        lines.append(f"New classes: {', '.join(result['new_classes'])}")
    show(result, as_json, *lines)
