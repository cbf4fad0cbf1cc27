"""What the page can change. Each change is all or nothing, and on disk when it returns."""

from typing import Annotated, Literal

from pydantic import Field

from ssal_cli.commands.goal import Share
from ssal_cli.common.errors import UsageError
from ssal_cli.labels import class_edits
from ssal_cli.labels.record import record, require_unchanged
from ssal_cli.project.classes import ClassId
from ssal_cli.project.events import EditEvent, NamesSwitched
from ssal_cli.project.goal import GoalSet
from ssal_cli.project.state import State
from ssal_cli.project.undo import reverse
from ssal_cli.web.cards import Cards, cards_of
from ssal_cli.web.history import describe
from ssal_cli.web.workbench import MOST_IMAGES, Conflict, Request, Workbench, name_of

ImageId = Annotated[int, Field(ge=0, lt=2**32)]


class Action(Request):
    action: Annotated[str, Field(min_length=1, max_length=64)]
    """Chosen by the tab. A request that is sent again, because its reply was lost, changes nothing more."""


class Mark(Request):
    """An image's answer: a label, a skip, or neither."""

    label: ClassId | None = None
    skipped: bool = False


class Change(Request):
    id: ImageId
    was: Mark
    """As the tab showed it."""
    now: Mark


class Save(Action):
    changes: Annotated[list[Change], Field(max_length=MOST_IMAGES)]
    keep: bool = False
    """A person has looked again at these doubted labels."""


class Undo(Action):
    of: str | int
    """An action of the tab, or the number of an entry in the history."""


class ClassEdit(Action):
    kind: Literal["add", "rename", "describe", "key", "move", "merge", "delete"]
    id: ClassId | None = None
    text: str = ""
    """The new name, description or key. For `add`, a name on each line."""
    place: int = 0
    into: ClassId | None = None


class Switch(Request):
    on: bool


class Goal(Request):
    accuracy: Share | None


class Done(Cards):
    """The cards are those of the images concerned, as they are now."""

    said: str | None
    """What has changed. None if nothing had to."""


def save(bench: Workbench, request: Save) -> Done:
    with bench.writing() as state:
        changes = {change.id: change for change in request.changes}
        if request.action not in state.history.by_action:
            for image, change in changes.items():
                if image not in bench.project.images:
                    raise Conflict("One of these images is no longer in the project.")
                stored = Mark(label=state.class_of(image), skipped=image in state.skipped)
                if stored not in (change.was, change.now):
                    raise Conflict("Another tab or command has answered one of these images differently.")
            marks = {image: change.now for image, change in changes.items()}
            labels = {image: name_of(state, mark.label) for image, mark in marks.items() if mark.label}
            require_unchanged(bench.project, labels)
            record(
                bench.project,
                labels,
                "page",
                skipped=[image for image, mark in marks.items() if mark.skipped and not mark.label],
                cleared=[image for image, mark in marks.items() if mark == Mark()],
                checked=list(labels) if request.keep else [],
                action=request.action,
            )
        return _done(bench, request, list(changes))


def undo(bench: Workbench, request: Undo) -> Done:
    with bench.writing() as state:
        history = state.history
        entry = (
            history.by_action.get(request.of)
            if isinstance(request.of, str)
            else history.entries.get(request.of)
        )
        if entry is None:
            raise Conflict("That changed nothing, so there is nothing to undo.")
        if request.action not in history.by_action:
            _commit(bench, request, reverse(state, entry))
        return _done(bench, request, entry.images[:MOST_IMAGES])


def edit_class(bench: Workbench, request: ClassEdit) -> Done:
    with bench.writing() as state:
        if request.action not in state.history.by_action:
            _commit(bench, request, _class_event(state, request))
        return _done(bench, request, [])


def use_names(bench: Workbench, request: Switch) -> Cards:
    with bench.writing() as state:
        if request.on != bool(state.remembered.get("names")):
            bench.project.commit(NamesSwitched(used=request.on))
        return cards_of(bench, [])


def set_goal(bench: Workbench, request: Goal) -> Cards:
    with bench.writing() as state:
        if request.accuracy != state.goal.accuracy:
            bench.project.commit(GoalSet(accuracy=request.accuracy))
        return cards_of(bench, [])


def _class_event(state: State, request: ClassEdit) -> EditEvent | None:
    classes = state.classes
    match request:
        case ClassEdit(kind="add"):
            return class_edits.addition(classes, listed_names(request.text))
        case ClassEdit(kind="rename", id=int(own)):
            return class_edits.renaming(classes, name_of(state, own), request.text)
        case ClassEdit(kind="describe", id=int(own)):
            return class_edits.describing(classes, name_of(state, own), request.text)
        case ClassEdit(kind="key", id=int(own)):
            return class_edits.keying(classes, name_of(state, own), request.text)
        case ClassEdit(kind="move", id=int(own)):
            return class_edits.moving(classes, name_of(state, own), request.place)
        case ClassEdit(kind="merge", id=int(own), into=int(into)):
            return class_edits.merging(classes, [name_of(state, own)], name_of(state, into))
        case ClassEdit(kind="delete", id=int(own)):
            return class_edits.deletion(classes, [name_of(state, own)])
    raise UsageError("The request names no class.")


def listed_names(text: str) -> list[str]:
    """One a line, or one a cell where they come from a spreadsheet."""
    return [name for name in text.replace("\t", "\n").splitlines() if name.strip()]


def _commit(bench: Workbench, request: Action, event: EditEvent | None) -> None:
    if event:
        bench.project.commit(event.model_copy(update={"action": request.action}))


def _done(bench: Workbench, request: Action, images: list[int]) -> Done:
    history = bench.project.state.history
    entry = history.by_action.get(request.action)
    return Done(**cards_of(bench, images), said=describe(history, entry) if entry else None)
