"""Checked changes to the classes. Each gives the event to commit, or None if nothing would change."""

from collections.abc import Sequence

from ssal_cli.common.errors import UsageError, unknown
from ssal_cli.labels.names import clean, folded, new_names
from ssal_cli.project.classes import Classes
from ssal_cli.project.events import (
    Answered,
    ClassDescribed,
    ClassesDeleted,
    ClassesMerged,
    ClassKeyed,
    ClassMoved,
    ClassRenamed,
)

MAX_DESCRIPTION, MAX_KEY = 300, 8


def addition(classes: Classes, names: Sequence[str]) -> Answered | None:
    new = new_names(names, classes.names)
    return Answered(origin="classes", classes=new) if new else None


def renaming(classes: Classes, old: str, new: str) -> ClassRenamed | None:
    _require_known(classes, [old])
    new = clean(new)
    if clash := [name for name in classes.names if name != old and folded(name) == folded(new)]:
        raise UsageError(f"There is a class {clash[0]!r} already. To join the two, merge them.")
    return ClassRenamed(old=old, new=new) if new != old else None


def describing(classes: Classes, name: str, description: str) -> ClassDescribed | None:
    if len(description) > MAX_DESCRIPTION:
        raise UsageError(f"A description can have {MAX_DESCRIPTION} characters, not {len(description):,}.")
    _require_known(classes, [name])
    description = " ".join(description.split())
    if description == classes.description(classes.id(name)):
        return None
    return ClassDescribed(name=name, description=description)


def merging(classes: Classes, names: Sequence[str], into: str) -> ClassesMerged:
    _require_known(classes, [*names, into])
    if into in names:
        raise UsageError(f"{into!r} cannot be merged into itself.")
    return ClassesMerged(classes=list(dict.fromkeys(names)), into=into)


def deletion(classes: Classes, names: Sequence[str]) -> ClassesDeleted:
    _require_known(classes, names)
    return ClassesDeleted(classes=list(dict.fromkeys(names)))


def moving(classes: Classes, name: str, place: int) -> ClassMoved | None:
    _require_known(classes, [name])
    place = min(max(place, 0), len(classes) - 1)
    return ClassMoved(name=name, place=place) if place != classes.names.index(name) else None


def keying(classes: Classes, name: str, key: str) -> ClassKeyed | None:
    """An empty key takes it away."""
    _require_known(classes, [name])
    key, own = key.strip().casefold(), classes.id(name)
    if key and not (key.isalnum() and len(key) <= MAX_KEY and (len(key) == 1 or key[0].isalpha())):
        raise UsageError(f"A key is one digit, or an abbreviation of up to {MAX_KEY} letters.")
    for each in classes.ids:
        if key and each != own and key in (classes.key(each), folded(classes.name(each))):
            raise UsageError(f"{key!r} stands for the class {classes.name(each)!r} already.")
    return ClassKeyed(name=name, key=key) if key != classes.key(own) else None


def _require_known(classes: Classes, names: Sequence[str]) -> None:
    for name in names:
        if name not in classes:
            raise unknown("class", name, classes.names)
