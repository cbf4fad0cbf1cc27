"""`label`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ssal_cli.cli.options import DEFAULT_PROJECT, Json, ProjectFolder
from ssal_cli.cli.output import show


def label(
    file: Annotated[Path | None, Argument(help="Labels to import: CSV, JSON, XML or class folders.")] = None,
    new_class: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="Accept this new class even if it looks like a typo. Repeatable."),
    ] = None,
    port: Annotated[
        int | None,
        Option(min=0, max=65535, metavar="N", help="The page's port. By default 8765, or any free one."),
    ] = None,
    browser: Annotated[bool, Option(help="Open the page in a browser.")] = True,
    project: ProjectFolder = DEFAULT_PROJECT,
    as_json: Json = False,
) -> None:
    """Add labels from a file or the labelling page.

    Without a file it serves the page until Ctrl-C, or in a simulation reveals the pending batch's hidden
    labels. A file is imported whole or not at all, and importing it again changes nothing.
    """
    from ssal_cli.commands.label import ask_oracle, import_labels
    from ssal_cli.project.store import Project

    opened = Project(project)
    if file:
        result = import_labels(opened, file, new_class or [])
    elif opened.state.simulation:
        result = ask_oracle(opened)
    else:
        from ssal_cli.web.session import label_on_page

        result = label_on_page(opened, port, browser, new_class or [])
    lines = [
        "Added {added:,} labels and changed {changed:,}: {labeled:,} in all, {pending:,} pending.".format(
            **result
        )
    ]
    if result["audited"]:
        lines.append(f"{result['audited']:,} more labels are kept for scoring.")
    if result["skipped"]:
        lines.append(f"Skipped {len(result['skipped']):,} images. `ssal status --files` lists them.")
    if result["new_classes"]:
        lines.append(f"New classes: {', '.join(result['new_classes'])}")
    show(result, as_json, *lines)
