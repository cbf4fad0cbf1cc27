"""`add`, `classes`, `send` and `review`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ssal_cli.cli.options import DEFAULT_PROJECT, Device, Json, ProjectFolder
from ssal_cli.cli.output import show, table
from ssal_cli.cli.project import show_status
from ssal_cli.common.errors import UsageError


def add(
    path: Annotated[Path, Argument(help="A folder, a CSV of paths or one image.")],
    project: ProjectFolder = DEFAULT_PROJECT,
    as_json: Json = False,
) -> None:
    """Take in new images, and follow moved or changed ones.

    Files are recognised by their content, and no id changes. The label of a missing or changed file is set
    aside until the file is back.
    """
    from ssal_cli.commands.add import add
    from ssal_cli.project.store import Project

    result = add(Project(project), path.expanduser())
    summary = "{added:,} new, {moved:,} moved, {set_aside:,} set aside, {restored:,} restored".format(
        **result
    )
    show_status(result, as_json, ("Files", summary))


class Action(StrEnum):
    list = "list"
    add = "add"
    describe = "describe"
    rename = "rename"
    merge = "merge"


def classes(
    action: Annotated[
        Action, Argument(help="add NAME..., describe NAME TEXT, rename OLD NEW, or merge NAME... INTO.")
    ] = Action.list,
    names: Annotated[list[str] | None, Argument(help="The class names that the action takes.")] = None,
    project: ProjectFolder = DEFAULT_PROJECT,
    as_json: Json = False,
) -> None:
    """List, add, describe, rename or merge classes."""
    from ssal_cli.commands.classes import (
        add_classes,
        describe_class,
        list_classes,
        merge_classes,
        rename_class,
    )
    from ssal_cli.project.store import Project

    opened = Project(project)
    match action, names or []:
        case Action.add, [first, *others]:
            add_classes(opened, [first, *others])
        case Action.describe, [name, description]:
            describe_class(opened, name, description)
        case Action.rename, [old, new]:
            rename_class(opened, old, new)
        case Action.merge, [first, *others, into]:
            merge_classes(opened, [first, *others], into)
        case Action.list, []:
            pass
        case _:
            raise UsageError(
                "Use `ssal classes add NAME...`, `describe NAME TEXT`, `rename OLD NEW` or "
                "`merge NAME... INTO`."
            )
    result = list_classes(opened)
    rows = [(name, count, result["descriptions"].get(name, "")) for name, count in result["labels"].items()]
    show(
        result, as_json, *table([("Class", "Labels", "Description" if result["descriptions"] else ""), *rows])
    )


class Tool(StrEnum):
    label_studio = "label-studio"
    cvat = "cvat"


def send(
    tool: Annotated[Tool, Argument(help="Where the batch is to be labelled.")],
    out: Annotated[
        Path | None, Option(metavar="DIR", help="A new or empty folder. By default, one in the project.")
    ] = None,
    project: ProjectFolder = DEFAULT_PROJECT,
    as_json: Json = False,
) -> None:
    """Write the pending batch for Label Studio or CVAT.

    It prints the steps that set the tool up. `ssal label FILE` reads the tool's export.
    """
    from ssal_cli.commands.send import send
    from ssal_cli.project.store import Project

    result = send(Project(project), tool.value, out)
    show(result, as_json, f"Wrote {len(result['ids']):,} images to {result['out']}", *result["steps"])


def review(
    count: Annotated[int, Option(metavar="N", help="List at most this many labels.")] = 20,
    device: Device = None,
    project: ProjectFolder = DEFAULT_PROJECT,
    as_json: Json = False,
) -> None:
    """List the given labels that the model most doubts, and put them on the page."""
    from ssal_cli.project.store import Project

    opened = Project(project)
    opened.current_model()

    from ssal_cli.commands.review import review

    result = review(opened, count, device or "auto")
    rows = [
        ("Id", "Path", "Given", "Model prefers", "Doubt"),
        *(tuple(each.values()) for each in result["doubts"]),
    ]
    show(result, as_json, *(table(rows) if result["doubts"] else ["The model doubts none of the labels."]))
