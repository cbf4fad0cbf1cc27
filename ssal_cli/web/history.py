"""The project's edits in words, newest first."""

from collections import Counter
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import TypedDict

from ssal_cli.project import events
from ssal_cli.project.history import Entry, History
from ssal_cli.web.workbench import Request, Workbench

PAGE, IMAGES_SHOWN, NAMES_SHOWN = 50, 8, 3


class Older(Request):
    than: int | None = None


class Line(TypedDict):
    number: int
    time: str
    text: str
    images: list[int]
    undone: bool
    last: int
    """The entry to undo in order to undo or redo this one."""


class Lines(TypedDict):
    lines: list[Line]
    more: bool


def lines(bench: Workbench, request: Older) -> Lines:
    """An undo has no line of its own: it strikes out the edit that it took back."""
    with bench.reading() as state:
        history, than = state.history, state.events if request.than is None else request.than
        entries = (each for each in reversed(history.entries.values()) if each.number < than)
        shown = list(islice((each for each in entries if each.event.undoes is None), PAGE + 1))
        listed = [
            Line(
                number=entry.number,
                time=entry.event.time,
                text=describe(history, entry),
                images=[image for image in entry.images[:IMAGES_SHOWN] if image not in state.gone],
                undone=entry.undone,
                last=entry.last_undo or entry.number,
            )
            for entry in shown[:PAGE]
        ]
        return Lines(lines=listed, more=len(shown) > PAGE)


def describe(history: History, entry: Entry) -> str:
    """With the names that the classes had at the time."""
    if entry.event.undoes is None:
        return _in_words(entry)
    first, undos = entry, 0
    while first.event.undoes is not None:
        first, undos = history.entries[first.event.undoes], undos + 1
    spared = len(first.images) - len(entry.images)
    rest = f" (but for {_images(spared)} changed since)" if spared > 0 else ""
    return f"{'Undone' if undos % 2 else 'Redone'}: {_in_words(first)}{rest}"


def _in_words(entry: Entry) -> str:
    match entry.event:
        case events.Answered() as event:
            return _answers(event)
        case events.ClassRenamed(old=old, new=new):
            return f"Renamed “{old}” to “{new}”"
        case events.ClassDescribed(name=name, description=text):
            return f"Described “{name}” as “{text}”" if text else f"Took away the description of “{name}”"
        case events.ClassKeyed(name=name, key=key):
            return f"Gave “{name}” the key {key}" if key else f"Took away the key of “{name}”"
        case events.ClassMoved(name=name, place=place):
            return f"Moved “{name}” to place {place + 1}"
        case events.ClassesMerged(classes=names, into=into):
            return f"Merged {_names(names)} into “{into}”, with {_images(len(entry.images))}"
        case events.ClassesDeleted(classes=names):
            return f"Deleted {_names(names)}, and the label of {_images(len(entry.images))}"
    raise AssertionError("Classes are restored only by an undo.")


def _answers(event: events.Answered) -> str:
    counts = Counter(name for _, name in event.labels)
    parts = []
    if event.classes:
        parts.append(f"added the {'class' if len(event.classes) == 1 else 'classes'} {_names(event.classes)}")
    if counts:
        parts.append(
            f"labelled {_images(counts.total())} as {_names([name for name, _ in counts.most_common()])}"
        )
    if event.skipped:
        parts.append(f"skipped {_images(len(event.skipped))}")
    if event.cleared:
        parts.append(f"took away the answer of {_images(len(event.cleared))}")
    if event.checked and not counts:
        parts.append(f"kept the doubted label of {_images(len(event.checked))}")
    text = ", ".join(parts)
    source = f", from {Path(event.origin).name}" if Path(event.origin).is_absolute() else ""
    return text[:1].upper() + text[1:] + source


def _images(count: int) -> str:
    return "1 image" if count == 1 else f"{count:,} images"


def _names(names: Sequence[str]) -> str:
    shown = ", ".join(f"“{name}”" for name in names[:NAMES_SHOWN])
    return shown if len(names) <= NAMES_SHOWN else f"{shown} and {len(names) - NAMES_SHOWN:,} more"
