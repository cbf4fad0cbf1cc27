"""The edit that takes another back, and leaves alone whatever has been changed since."""

from ssal_cli.common.errors import UsageError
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
    EditEvent,
)
from ssal_cli.project.history import Entry
from ssal_cli.project.state import State

CHANGED_SINCE = "That cannot be undone, because a later change has replaced it."


def reverse(state: State, entry: Entry) -> EditEvent:
    """Raises UsageError if nothing of the entry is left, or if a later change would be lost with it."""
    if entry.undone:
        raise UsageError("That has been undone already.")
    return _opposite(state, entry).model_copy(update={"undoes": entry.number})


def _opposite(state: State, entry: Entry) -> EditEvent:
    event, classes = entry.event, state.classes
    match event:
        case Answered() if entry.images:
            return _earlier_answers(state, entry)
        case Answered():
            return ClassesDeleted(classes=_without_later_labels(state, entry, event.classes))
        case ClassesMerged() | ClassesDeleted():
            return _restored(state, entry, list(zip(entry.classes, event.classes, strict=False)))
        case ClassesRestored():
            return _retired_again(state, entry)
    class_id, name = entry.classes[0], _name(state, entry.classes[0])
    match event:
        case ClassRenamed() if name == event.new:
            _require_free(state, event.old)
            return ClassRenamed(old=name, new=event.old)
        case ClassDescribed() if classes.description(class_id) == event.description:
            return ClassDescribed(name=name, description=entry.old_text)
        case ClassKeyed() if classes.key(class_id) == event.key:
            return ClassKeyed(name=name, key=entry.old_text)
        case ClassMoved():
            return ClassMoved(name=name, place=entry.old_place)
    raise UsageError(CHANGED_SINCE)


def _own_images(state: State, entry: Entry) -> list[int]:
    return [image for image in state.history.unchanged_since(entry) if image not in state.gone]


def _earlier_answers(state: State, entry: Entry) -> Answered:
    event = Answered(origin="undo")
    for image in _own_images(state, entry):
        before = entry.answer_before(image)
        if label := state.classes.heir(before.label):
            event.labels.append((image, state.classes.name(label)))
            if before.checked:
                event.checked.append(image)
        elif before.skipped:
            event.skipped.append(image)
        else:
            event.cleared.append(image)
    if not (event.labels or event.skipped or event.cleared):
        raise UsageError(CHANGED_SINCE)
    return event


def _restored(state: State, entry: Entry, retired: list[tuple[ClassId, str]]) -> ClassesRestored:
    for class_id, name in retired:
        if state.classes.exists(class_id):
            raise UsageError(CHANGED_SINCE)
        _require_free(state, name)
    names = dict(retired)
    labels = [
        (image, names[old]) for image in _own_images(state, entry) if (old := entry.before[image].label)
    ]
    return ClassesRestored(classes=retired, labels=labels)


def _retired_again(state: State, entry: Entry) -> ClassesMerged | ClassesDeleted:
    assert entry.event.undoes is not None
    first = state.history.entries[entry.event.undoes]
    names = _without_later_labels(state, entry, [_name(state, each) for each in entry.classes])
    if isinstance(first.event, ClassesMerged):
        return ClassesMerged(classes=names, into=_name(state, first.classes[-1]))
    return ClassesDeleted(classes=names)


def _without_later_labels(state: State, entry: Entry, names: list[str]) -> list[str]:
    if not all(name in state.classes for name in names):
        raise UsageError(CHANGED_SINCE)
    labelled = state.images_of({state.classes.id(name) for name in names})
    if later := set(labelled).difference(_own_images(state, entry)):
        raise UsageError(
            f"That cannot be undone, because images have been labelled {state.label_of(min(later))!r} since."
        )
    return names


def _name(state: State, class_id: ClassId) -> str:
    if not state.classes.exists(class_id):
        raise UsageError(CHANGED_SINCE)
    return state.classes.name(class_id)


def _require_free(state: State, name: str) -> None:
    if name in state.classes:
        raise UsageError(f"That cannot be undone while another class is called {name!r}.")
