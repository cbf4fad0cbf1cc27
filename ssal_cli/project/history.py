"""The edits of a project, each with what it replaced, so that any of them can be undone."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from ssal_cli.project.change import Change, Edit
from ssal_cli.project.classes import ClassId
from ssal_cli.project.events import (
    Answered,
    ClassDescribed,
    ClassesDeleted,
    ClassesMerged,
    ClassesRestored,
    ClassKeyed,
    ClassMoved,
    ClassRenamed,
)

if TYPE_CHECKING:
    from ssal_cli.project.state import State


class Answer(NamedTuple):
    """Where an image stood."""

    label: ClassId | None = None
    skipped: bool = False
    checked: bool = False
    author: int | None = None
    """The number of the event that left it so."""


@dataclass
class Entry:
    number: int
    """Of its event, from 0."""
    event: Edit
    images: list[int] = field(default_factory=list)
    before: dict[int, Answer] = field(default_factory=dict)
    """Only for those images that had ever been answered."""
    classes: list[ClassId] = field(default_factory=list)
    """The known classes that the event names. The one that a merge keeps comes last."""
    old_text: str = ""
    """The description or key that it replaced."""
    old_place: int = 0
    undone: bool = False
    last_undo: int | None = None
    """The number of the newest event that undid or redid it."""

    def answer_before(self, image: int) -> Answer:
        return self.before.get(image, Answer())


class History:
    def __init__(self) -> None:
        self.entries: dict[int, Entry] = {}
        """By number, oldest first."""
        self.by_action: dict[str, Entry] = {}
        self._authors: dict[int, int | None] = {}

    def note(self, event: Change, state: "State") -> None:
        """Called with every event, before `state` takes it in."""
        if not isinstance(event, Edit):
            return
        entry = self.entries[state.events] = _entry(event, state)
        if event.action:
            self.by_action[event.action] = entry
        entry.before = {
            image: Answer(label, image in state.skipped, image in state.checked, self._authors.get(image))
            for image in entry.images
            if (label := state.class_of(image)) or image in self._authors
        }
        self._authors |= self._left_by(entry)
        # Undoing an undo brings the edit before it back into force, and so on down the chain.
        undone, earlier = True, event.undoes
        while earlier is not None:
            self.entries[earlier].undone, self.entries[earlier].last_undo = undone, entry.number
            undone, earlier = not undone, self.entries[earlier].event.undoes

    def unchanged_since(self, entry: Entry) -> list[int]:
        """The entry's images that still stand as it left them."""
        return [image for image, author in self._left_by(entry).items() if self._authors[image] == author]

    def _left_by(self, entry: Entry) -> dict[int, int | None]:
        """An undo hands its images back to their earlier author, which can then be undone in its turn."""
        if entry.event.undoes is None:
            return dict.fromkeys(entry.images, entry.number)
        undone = self.entries[entry.event.undoes]
        return {image: undone.answer_before(image).author for image in entry.images}


def _entry(event: Edit, state: "State") -> Entry:
    entry, classes = Entry(state.events, event), state.classes
    match event:
        case Answered():
            labelled = (image for image, _ in event.labels)
            entry.images = list(dict.fromkeys([*labelled, *event.skipped, *event.cleared, *event.checked]))
        case ClassesMerged():
            entry.classes = [classes.id(name) for name in [*event.classes, event.into]]
            entry.images = state.images_of(set(entry.classes[:-1]))
        case ClassesDeleted():
            entry.classes = [classes.id(name) for name in event.classes]
            entry.images = state.images_of(set(entry.classes))
        case ClassesRestored():
            entry.classes = [class_id for class_id, _ in event.classes]
            entry.images = [image for image, _ in event.labels]
        case ClassRenamed():
            entry.classes = [classes.id(event.old)]
        case ClassDescribed():
            entry.classes = [classes.id(event.name)]
            entry.old_text = classes.description(entry.classes[0])
        case ClassKeyed():
            entry.classes = [classes.id(event.name)]
            entry.old_text = classes.key(entry.classes[0])
        case ClassMoved():
            entry.classes = [classes.id(event.name)]
            entry.old_place = classes.ids.index(entry.classes[0])
    return entry
