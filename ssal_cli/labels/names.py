"""Class names: which are allowed, and which spellings mean the same class."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping
from urllib.parse import unquote

from ssal_cli.common.errors import UsageError

MAX_NAME = 80
MAX_CLASSES = 10_000
INVISIBLE = re.compile("[\u00ad\u200b\u200e\u200f\u202a-\u202e\u2060\ufeff]")
SPACES = re.compile("[ \u00a0\u2000-\u200a\u202f\u205f\u3000]+")


def clean(name: str) -> str:
    """A name as it is stored: without the differences that nobody can see."""
    name = _visible(name)
    if not 0 < len(name) <= MAX_NAME:
        raise UsageError(f"a class name needs 1 to {MAX_NAME} characters, and {name[:MAX_NAME]!r} has not")
    if any(unicodedata.category(each) in ("Cc", "Cs") or each in "\ufffe\uffff" for each in name):
        raise UsageError(f"the class name {name!r} holds a line break or another control character")
    return name


def _visible(name: str) -> str:
    return unicodedata.normalize("NFC", SPACES.sub(" ", INVISIBLE.sub("", name))).strip()


def folded(name: str) -> str:
    """The same for names that differ only in letter case, spacing, or a whole number's `.0`."""
    name = re.sub(r"[\s_]+", " ", _visible(name).casefold()).strip()
    return re.sub(r"^(-?\d+)\.0+$", r"\1", name.replace("\N{RIGHT SINGLE QUOTATION MARK}", "'"))


def spellings(classes: Iterable[str], former: Mapping[str, str] = {}) -> dict[str, str]:
    """The `known` of `match_names`, from today's classes and their names before a rename or a merge."""
    return {**former, **{name: name for name in classes}}


class KnownNames:
    """The known spellings, indexed for looking up one name at a time."""

    def __init__(self, known: Mapping[str, str]) -> None:
        self._exact = {_visible(spelling): name for spelling, name in known.items()} | dict(known)
        self._folded: dict[str, set[str]] = defaultdict(set)
        for spelling, name in known.items():
            self._folded[folded(spelling)].add(name)

    def exactly(self, name: str) -> str | None:
        """The class that is spelled like this, or once was."""
        return self._exact.get(name) or self._exact.get(_visible(name))

    def find(self, name: str) -> str | None:
        """The class that a name means, or None for a new one. Raises UsageError if several fit."""
        if exact := self.exactly(name):
            return exact
        fitting = sorted(self._folded.get(folded(name), ()))
        if len(fitting) > 1:
            raise UsageError(f"{name!r} may be the class {_either(fitting)}; spell it as one of them")
        return fitting[0] if fitting else None


def match_names(names: Iterable[str], known: Mapping[str, str], distinct: bool = False) -> dict[str, str]:
    """Map each name to a known class, or to the cleaned name of the new class that it stands for.

    `known` maps each known spelling, today's and former, to today's name. An exact spelling wins. Otherwise
    letter case and spacing are forgiven where only one class fits; where several do, UsageError is raised.

    Typed names such as `Fox` and `fox` mean one class, which is spelled as the first of them. Pass `distinct`
    where different names are different classes, as with sibling folders or a data set's list of classes.
    """
    index = KnownNames(known)
    alike: dict[str, list[str]] = defaultdict(list)
    matched = dict.fromkeys(names, "")
    for name in matched:
        alike[folded(name)].append(name)
    for group in alike.values():
        if distinct and len(set(map(_visible, group))) > 1:
            matched |= _kept_apart(group, index)
        else:
            matched |= {name: index.find(name) or clean(group[0]) for name in group}
    _require_room({*known.values(), *matched.values()})
    return matched


def _kept_apart(group: list[str], index: KnownNames) -> dict[str, str]:
    """Names that look alike and are not: only an exact spelling tells which of them is a known class."""
    if not any(map(index.exactly, group)) and (name := index.find(group[0])):
        raise UsageError(f"the class {name!r} may be {_either(group)}; spell one of them as {name!r}")
    return {name: index.exactly(name) or clean(name) for name in group}


def new_names(names: Iterable[str], known: Iterable[str]) -> list[str]:
    """Of names that the user declares to be classes, those that are none yet. `A` and `a` are two."""
    taken = set(map(_visible, known))
    new = [name for name in dict.fromkeys(map(clean, names)) if name not in taken]
    _require_room(taken.union(new))
    return new


def _require_room(classes: set[str]) -> None:
    if len(classes) > MAX_CLASSES:
        raise UsageError(f"A project can have {MAX_CLASSES:,} classes, not {len(classes):,}.")


def _either(names: Iterable[str]) -> str:
    return " or ".join(map(repr, names))


def folder_name(name: str) -> str:
    """A class as one visible folder on any system."""
    return re.sub(r'[/\\:*?"<>|%]|^[._]|\.$', lambda found: f"%{ord(found[0]):02X}", name)


def class_of_folder(folder: str) -> str:
    return unquote(folder) if folder_name(unquote(folder)) == folder else folder
