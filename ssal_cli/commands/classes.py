"""Adding, describing, renaming and merging classes."""

from collections.abc import Sequence
from typing import TypedDict

from ssal_cli.common.errors import UsageError, unknown
from ssal_cli.labels.names import clean, folded, new_names
from ssal_cli.labels.record import record
from ssal_cli.project.events import ClassDescribed, ClassesMerged, ClassRenamed
from ssal_cli.project.store import Project

MAX_DESCRIPTION = 300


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
    with project.writing():
        record(project, {}, "classes", new_names(names, project.state.classes.names))


def rename_class(project: Project, old: str, new: str) -> None:
    """The model stays current."""
    with project.writing():
        _require_known(project, [old])
        new = clean(new)
        if clash := [
            name for name in project.state.classes.names if name != old and folded(name) == folded(new)
        ]:
            raise UsageError(
                f"There is a class {clash[0]!r} already. `ssal classes merge` joins two classes."
            )
        if new != old:
            project.commit(ClassRenamed(old=old, new=new))


def describe_class(project: Project, name: str, description: str) -> None:
    """With `--names`, the description stands in for the name. An empty one takes it away."""
    if len(description) > MAX_DESCRIPTION:
        raise UsageError(f"A description can have {MAX_DESCRIPTION} characters, not {len(description):,}.")
    with project.writing():
        _require_known(project, [name])
        project.commit(ClassDescribed(name=name, description=" ".join(description.split())))


def merge_classes(project: Project, names: Sequence[str], into: str) -> None:
    with project.writing():
        _require_known(project, [*names, into])
        if into in names:
            raise UsageError(f"{into!r} cannot be merged into itself.")
        project.commit(ClassesMerged(classes=list(dict.fromkeys(names)), into=into))


def _require_known(project: Project, names: Sequence[str]) -> None:
    for name in names:
        if name not in project.state.classes:
            raise unknown("class", name, project.state.classes.names)
