"""Finding a class from the keyboard: by a digit, or by a few typed letters."""

import re
import string
import unicodedata
from contextlib import suppress
from typing import NamedTuple

from ssal_cli.common.errors import UsageError
from ssal_cli.labels.names import clean, folded
from ssal_cli.labels.typos import Typos
from ssal_cli.project.classes import Classes, ClassId

MOST_FOUND = 50
EXACT, SAME_LETTERS, FIRST_LETTERS, WORD_STARTS, INSIDE, TYPO = range(6)
"""How a text fits a name, best first."""
UNDECOMPOSED = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "æ": "ae", "œ": "oe", "\u0131": "i"})
"""Letters that Unicode does not split into a plain one and an accent."""


class Found(NamedTuple):
    classes: list[ClassId]
    """Best first."""
    sure: bool
    """Whether the text can only mean the first of them."""
    new: str | None
    """The class that the text would make, unless there is one of that name."""
    resembles: str | None
    """The known class of which the new one looks like a misspelling."""


class ClassSearch:
    """Forgives letter case, accents, the order of words and typos. It is for the classes as they are now."""

    def __init__(self, classes: Classes) -> None:
        self.keys = _keys(classes)
        self._names = dict(zip(classes.ids, classes.names, strict=True))
        self._words = {each: _words(name) for each, name in self._names.items()}
        self._typos = Typos(self._names.values())
        self.typing_digits = _first_digits(classes) - set(self.keys.values())
        """Those that begin a class's name, and so cannot be shortcuts."""

    def find(self, text: str) -> Found:
        typed, name = _words(text), None
        with suppress(UsageError):
            name = clean(text)
        ranks = {}
        for each, words in self._words.items():
            if name == self._names[each] or text.strip().casefold() == self.keys.get(each):
                ranks[each] = EXACT
            elif typed and (rank := _fit(typed, words)) is not None:
                ranks[each] = rank
        order = sorted(ranks, key=lambda each: (ranks[each], len(self._names[each])))
        new = None if name in self._names.values() else name
        return Found(
            order[:MOST_FOUND], self._is_sure(typed, order, ranks), new, new and self.resembling(new)
        )

    def resembling(self, name: str) -> str | None:
        typed = sorted(_words(name))
        alike = (self._names[each] for each, words in self._words.items() if typed and sorted(words) == typed)
        return next(alike, None) or self._typos.meant(name)

    def _is_sure(self, typed: list[str], order: list[ClassId], ranks: dict[ClassId, int]) -> bool:
        if not order:
            return False
        best, second = ranks[order[0]], ranks[order[1]] if len(order) > 1 else TYPO
        if best <= SAME_LETTERS:
            return second > best
        # "Glass" may be short for "Glass bottle", but as likely it names a class that is still missing.
        is_a_name_itself = set(typed) <= set(self._words[order[0]])
        return best <= WORD_STARTS and second > best and not is_a_name_itself


def _words(text: str) -> list[str]:
    letters = unicodedata.normalize("NFKD", folded(text)).translate(UNDECOMPOSED)
    return re.findall(r"[^\s,;:/()-]+", re.sub("[\u0300-\u036f]", "", letters))


def _fit(typed: list[str], words: list[str]) -> int | None:
    from rapidfuzz.distance import OSA

    def is_near(part: str, word: str) -> bool:
        if len(part) < 4 or not part.isalpha():  # "type 2" is no slip for "type 3".
            return word.startswith(part)
        return min(OSA.distance(part, word), OSA.distance(part, word[: len(part)])) <= 1 + (len(part) > 7)

    if sorted(typed) == sorted(words):
        return SAME_LETTERS
    if " ".join(words).startswith(" ".join(typed)):
        return FIRST_LETTERS
    if all(any(word.startswith(part) for word in words) for part in typed):
        return WORD_STARTS
    if all(part in "".join(words) for part in typed):
        return INSIDE
    return TYPO if all(any(is_near(part, word) for word in words) for part in typed) else None


def _keys(classes: Classes) -> dict[ClassId, str]:
    """The user's own, then 0 for "none of these", then 1 to 9 if that serves all classes."""
    names = dict(zip(classes.ids, classes.names, strict=True))
    owners = {key: each for each in classes.ids if (key := classes.key(each))}
    taken = _first_digits(classes)
    wishes = [(name, each) for each, name in names.items() if name in set(string.digits)]
    wishes += [("0", classes.none_of_these)] if classes.none_of_these else []
    for key, each in wishes:
        if key not in {*owners, *taken} and not classes.key(each):
            owners[key] = each
    free = [key for key in "123456789" if key not in {*owners, *taken}]
    keyed = {*owners.values(), classes.none_of_these}
    others = [each for each in names if each not in keyed]
    if len(others) <= len(free):
        owners |= zip(free, others, strict=False)
    return {each: key for key, each in owners.items()}


def _first_digits(classes: Classes) -> set[str]:
    return {name[0] for name in classes.names if name[0] in string.digits and len(name) > 1}
