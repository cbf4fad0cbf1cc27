"""Committing answers, from whichever tool they come."""

from collections.abc import Collection, Mapping, Sequence
from typing import TypedDict

from ssal_cli.common.errors import UsageError
from ssal_cli.project.catalog import CHANGED
from ssal_cli.project.events import Answered
from ssal_cli.project.store import Project


class Recorded(TypedDict):
    added: int
    changed: int
    skipped: list[int]
    new_classes: list[str]


def record(
    project: Project,
    labels: Mapping[int, str],
    origin: str,
    new_classes: Sequence[str] = (),
    skipped: Collection[int] = (),
    cleared: Collection[int] = (),
    checked: Collection[int] = (),
    action: str | None = None,
) -> Recorded:
    """Commit what is new among the answers, as one event. The caller holds the lock."""
    state = project.state
    news = {image: label for image, label in labels.items() if state.label_of(image) != label}
    changed = sum(state.label_of(image) is not None for image in news)
    event = Answered(
        origin=origin,
        action=action,
        classes=[name for name in dict.fromkeys([*new_classes, *news.values()]) if name not in state.classes],
        labels=list(news.items()),
        skipped=[image for image in skipped if image not in state.skipped],
        cleared=[image for image in cleared if state.class_of(image) or image in state.skipped],
        checked=[image for image in checked if image not in state.checked],
    )
    if event.classes or event.labels or event.skipped or event.cleared or event.checked:
        project.commit(event)
    return Recorded(
        added=len(news) - changed, changed=changed, skipped=event.skipped, new_classes=event.classes
    )


def require_unchanged(project: Project, ids: Collection[int]) -> None:
    """Whoever looked at a changed file did not see the image that its id stands for."""
    images = project.images
    for image, reason in images.faults(images.rows_of(list(ids)).tolist()).items():
        if reason == CHANGED:
            raise UsageError(
                f"Nothing was saved: {images.file(images.row_of(image))} has changed since it entered "
                "the project. Put it back, or run `ssal add` on its folder to take it in as a new image."
            )
