"""What the labelling page shows and saves, apart from HTTP."""

import threading
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field

from ssal_cli.common.errors import UsageError
from ssal_cli.labels.names import new_names
from ssal_cli.labels.record import record, require_unchanged
from ssal_cli.project.store import Project
from ssal_cli.sources.preview import preview
from ssal_cli.workspace.saved import suggestions

MAX_SHOWN = 1000
"""Images of one list on the page at a time."""


class Conflict(UsageError):
    """The tab was looking at an older state."""


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True)


class Mark(Strict):
    """An image's answer: a label, a skip, or neither."""

    label: str | None = None
    skipped: bool = False


class Change(Strict):
    id: Annotated[int, Field(ge=0, lt=2**62)]
    was: Mark
    now: Mark
    checked: bool = False
    """A person has looked again at a doubted label."""


class Save(Strict):
    changes: Annotated[list[Change], Field(max_length=MAX_SHOWN)] = []
    new_class: str | None = None


class Desk:
    def __init__(self, project: Project) -> None:
        self.project, self._turn = project, threading.Lock()

    def view(self) -> dict[str, Any]:
        with self._turn:
            project, state = self.project, self.project.state
            project.refresh()
            batch = [image for image in state.batch.ids if image not in state.gone] if state.batch else []
            if len(batch) > MAX_SHOWN:
                batch = state.pending[:MAX_SHOWN] or batch[-MAX_SHOWN:]
            hints = suggestions(project, batch)
            doubted = {
                image: (name, None)
                for image, name in state.named(state.doubted).items()
                if image in state.labels
            }
            skipped = sorted(state.skipped - state.gone.keys())
            return self._totals() | {
                "name": state.source.rstrip("/").rpartition("/")[2],
                "counts": list(state.label_counts().values()),
                "audit": bool(batch) and state.scores(batch[0]),
                "lists": {
                    "batch": self._cards(batch, hints),
                    "review": self._cards(list(doubted)[:MAX_SHOWN], doubted),
                    "skipped": self._cards(skipped[:MAX_SHOWN], {}),
                },
            }

    def save(self, request: Save) -> dict[str, Any]:
        """All or nothing, and on disk when it returns."""
        with self._turn, self.project.writing(publish=False):
            state, changes = self.project.state, {change.id: change for change in request.changes}
            new = new_names([request.new_class], state.classes.names) if request.new_class is not None else []
            allowed = {None, *new, *state.classes.names}
            for image, change in changes.items():
                if image not in self.project.images:
                    raise Conflict(f"Image {image} is not in the project.")
                if self._mark(image) not in (change.was, change.now):
                    raise Conflict("Another tab or command has answered one of these images differently.")
                if change.now.label not in allowed:
                    raise Conflict(f"There is no class {change.now.label!r}.")
            labels = {image: change.now.label for image, change in changes.items() if change.now.label}
            require_unchanged(self.project, labels)
            others = [change for image, change in changes.items() if image not in labels]
            record(
                self.project,
                labels,
                "page",
                new,
                skipped=[change.id for change in others if change.now.skipped],
                cleared=[change.id for change in others if not change.now.skipped],
                checked=[image for image in labels if changes[image].checked],
            )
            return self._totals()

    def picture(self, image: int, side: int) -> bytes:
        with self._turn:
            images, white = self.project.images, self.project.state.white
        if image not in images:
            raise UsageError(f"Image {image} is not in the project.")
        return preview(images.read(images.row_of(image)), side, white)

    def next_steps(self, budget: int) -> list[list[str]]:
        """The commands that bring the next batch. The budget shrinks to what is left."""
        with self._turn:
            self.project.refresh()
            state = self.project.state
            taken = {*state.labels, *state.skipped, *state.audit} - state.held - state.gone.keys()
            left = min(budget, state.count("pool") - len(taken))
            return self._training() + [["select", "--budget", str(left), "--replace"]] * (left > 0)

    def review_steps(self) -> list[list[str]]:
        with self._turn:
            self.project.refresh()
            return [*self._training(), ["review"]]

    def _training(self) -> list[list[str]]:
        state = self.project.state
        return [["train"]] * (state.trainable and not state.model_is_current)

    def _totals(self) -> dict[str, Any]:
        state = self.project.state
        totals = {"round": state.round, "labeled": len(state.labels), "pending": len(state.pending)}
        return totals | {
            "pool": state.count("pool"),
            "classes": state.classes.names,
            "current": state.model_is_current,
        }

    def _mark(self, image: int) -> Mark:
        return Mark(label=self.project.state.label_of(image), skipped=image in self.project.state.skipped)

    def _cards(self, ids: list[int], hints: dict[int, Any]) -> list[dict[str, Any]]:
        images = self.project.images
        rows = images.rows_of(ids).tolist()
        faults = images.faults(rows)
        return [
            {"id": image, "path": images.paths[row], "mark": self._mark(image).model_dump()}
            | dict(zip(("suggested", "confidence"), hints.get(image, (None, None)), strict=True))
            | {"fault": faults.get(image), "checked": image in self.project.state.checked}
            for image, row in zip(ids, rows, strict=True)
        ]
