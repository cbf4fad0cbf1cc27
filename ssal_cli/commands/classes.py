"""Adding, describing, renaming and merging classes."""

from collections.abc import Callable, Sequence
from typing import TypedDict

from ssal_cli.labels import class_edits as edits
from ssal_cli.project.events import EditEvent
from ssal_cli.project.store import Project


class Listed(TypedDict):
    classes: list[str]
    labels: dict[str, int]
    descriptions: dict[str, str]
    next: str


def list_classes(project: Project) -> Listed:
    classes = project.state.classes
    described = {classes.name(each): text for each in classes.ids if (text := classes.description(each))}
    return Listed(
        classes=classes.names,
        labels=project.state.label_counts(),
        descriptions=described,
        next=project.next_command(),
    )


def add_classes(project: Project, names: Sequence[str]) -> None:
    _edit(project, edits.addition, names)


def rename_class(project: Project, old: str, new: str) -> None:
    """The model stays current."""
    _edit(project, edits.renaming, old, new)


def describe_class(project: Project, name: str, description: str) -> None:
    """With `--names`, the description stands in for the name. An empty one takes it away."""
    _edit(project, edits.describing, name, description)


def merge_classes(project: Project, names: Sequence[str], into: str) -> None:
    _edit(project, edits.merging, names, into)


def _edit(project: Project, edit: Callable[..., EditEvent | None], *arguments: object) -> None:
    with project.writing():
        if event := edit(project.state.classes, *arguments):
            project.commit(event)
