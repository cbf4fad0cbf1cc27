"""Committing answers, from whichever tool they come."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from ssal_cli.common.errors import UsageError
from ssal_cli.project.catalog import CHANGED
from ssal_cli.project.store import Project


def record(
    project: Project,
    labels: Mapping[int, str],
    origin: str,
    new_classes: Sequence[str] = (),
    skipped: Collection[int] = (),
    cleared: Collection[int] = (),
    checked: Collection[int] = (),
) -> dict[str, Any]:
    """Commit what is new among the answers, as one event. The caller holds the lock."""
    state = project.state
    news = {image: label for image, label in labels.items() if state.label_of(image) != label}
    changed = sum(state.label_of(image) is not None for image in news)
    known = set(state.classes)
    classes = [name for name in dict.fromkeys([*new_classes, *news.values()]) if name not in known]
    others = {
        "skipped": [image for image in skipped if image not in state.skipped],
        "cleared": list(cleared),
        "checked": [image for image in checked if image not in state.checked],
    }
    if news or classes or any(others.values()):
        event = {"event": "labels", "origin": origin, "classes": classes, "labels": list(news.items())}
        project.commit(event | {key: ids for key, ids in others.items() if ids})
    return {
        "added": len(news) - changed,
        "changed": changed,
        "skipped": others["skipped"],
        "new_classes": classes,
    }


def require_unchanged(project: Project, ids: Collection[int]) -> None:
    """Whoever looked at a changed file did not see the image that its id stands for."""
    images = project.images
    for image, reason in images.faults(images.rows_of(list(ids)).tolist()).items():
        if reason == CHANGED:
            raise UsageError(
                f"Nothing was saved: {images.file(images.row_of(image))} has changed since it entered "
                "the project. Put it back, or run `ssal add` on its folder to take it in as a new image."
            )
