"""Which new class names look like a slip of the hand."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable

from ssal_cli.labels.names import folded


class Typos:
    """Names indexed so that thousands of others can be checked against them."""

    def __init__(self, known: Iterable[str] = ()) -> None:
        self._by_plain: dict[str, list[str]] = defaultdict(list)
        self._by_marks: dict[tuple[str, ...], dict[str, str]] = defaultdict(dict)
        for name in known:
            self.add(name)

    def add(self, name: str) -> None:
        spelling = folded(name)
        self._by_plain[_plain(spelling)].append(name)
        self._by_marks[_marks(spelling)][name] = spelling

    def meant(self, name: str) -> str | None:
        """Another known name of which this one is probably a misspelling."""
        from rapidfuzz.distance import OSA
        from rapidfuzz.process import extract

        typed = folded(name)
        series = self._by_marks.get(_marks(typed), {})
        near = extract(typed, series, scorer=OSA.distance, score_cutoff=2, limit=None)
        slips = [known for spelling, distance, known in near if _is_slip(typed, spelling, distance)]
        return next((each for each in [*self._by_plain.get(_plain(typed), []), *slips] if each != name), None)


def likely_meant(name: str, known: Iterable[str]) -> str | None:
    """`Typos.meant` for a single name."""
    return Typos(known).meant(name)


def _is_slip(typed: str, known: str, distance: float) -> bool:
    """Short real words often differ in one letter (cat, car, rat), so for them only typical slips count."""
    short, long = sorted((typed, known), key=len)
    if distance == 2:
        return len(short) >= 9 and typed[:2] == known[:2]
    swapped, doubled = sorted(typed) == sorted(known), _single(typed) == _single(known)
    if swapped or doubled or long == f"{short}s":
        return True
    if typed[:1] != known[:1]:
        return len(short) >= 7
    no_vowel = not re.search("[aeiouy]", typed) and re.sub("[aeiouy]", "", known) == typed
    return len(long) >= 5 or no_vowel


def _plain(name: str) -> str:
    """Without leading zeros, full-width forms, inner spaces and hyphens, or a sentence's last mark."""
    if name.isdecimal():
        return name.lstrip("0")
    name = unicodedata.normalize("NFKC", name).rstrip(".,;")
    return name[:1] + re.sub("[ -]", "", name[1:])


def _marks(name: str) -> tuple[str, ...]:
    """What tells the members of a series apart: grade 1 and grade 2, type a and type b, cd4+ and cd4-."""
    letters = r"(?<=[ -])(?:\w|[ivx]+)\b|^\w\b" if name.isascii() else r"[^\x00-\u1fff]"
    return tuple(re.findall(rf"\d+|[+-]+$|{letters}", name))


def _single(name: str) -> str:
    return re.sub(r"(.)\1+", r"\1", name)
