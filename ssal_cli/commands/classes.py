"""Adding, renaming and merging classes."""

from collections.abc import Sequence
from typing import Any

from ssal_cli.common.errors import UsageError, unknown
from ssal_cli.labels.names import clean, folded, new_names
from ssal_cli.labels.record import record
from ssal_cli.project.store import Project


def list_classes(project: Project) -> dict[str, Any]:
    state = project.state
    return {"classes": state.classes, "labels": state.label_counts(), "next": project.next_command()}


def add_classes(project: Project, names: Sequence[str]) -> None:
    with project.writing():
        record(project, {}, "classes", new_names(names, project.state.classes))


def rename_class(project: Project, old: str, new: str) -> None:
    """The model stays current."""
    with project.writing():
        _require_known(project, [old])
        new = clean(new)
        if clash := [name for name in project.state.classes if name != old and folded(name) == folded(new)]:
            raise UsageError(
                f"There is a class {clash[0]!r} already. `ssal classes merge` joins two classes."
            )
        if new != old:
            project.commit({"event": "rename", "old": [old], "new": new})


def merge_classes(project: Project, names: Sequence[str], into: str) -> None:
    with project.writing():
        _require_known(project, [*names, into])
        if into in names:
            raise UsageError(f"{into!r} cannot be merged into itself.")
        project.commit({"event": "rename", "old": list(names), "new": into})


def _require_known(project: Project, names: Sequence[str]) -> None:
    for name in names:
        if name not in project.state.classes:
            raise unknown("class", name, project.state.classes)
