"""Class names that a spreadsheet has taken for a number, a date or a time, and saved in its own way."""

import re
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable
from decimal import Decimal

MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
MONTH = rf"({'|'.join(MONTHS)})(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?"
NUMBER = re.compile(r"([+-]?(?:\d+[.,]?\d*|[.,]\d+)(?:e[+-]?\d{1,3})?) ?(%?)", re.IGNORECASE | re.ASCII)
AS_SAVED = re.compile(r"-?(0|[1-9]\d{0,10})([.,]\d*[1-9])?")
"""A number that a spreadsheet writes back unchanged."""
SCIENTIFIC = re.compile(r"\d(?:[.,](\d+))?E[+-]\d\d")
SAVED_DATE = re.compile(rf"\d\d?[-. ]+{MONTH}([-. ]+\d+)?|{MONTH}[-. ]+\d+", re.IGNORECASE)
MISSING = ("NA", "N/A", "#N/A", "<NA>", "NaN", "nan", "NULL", "#VALUE!", "#REF!", "#NAME?")
"""How spreadsheets, R, pandas and databases write that there is no value."""


class Rewritings:
    """Finds the known class that a spreadsheet may have turned into a given name."""

    def __init__(self, known: Iterable[str], written: Collection[str]) -> None:
        """`written` are all the names in the file."""
        self._known = set(known)
        self._by_value: dict[Hashable, list[str]] = defaultdict(list)
        for name in sorted(self._known):
            for value in _values_of_typed(name):
                self._by_value[value].append(name)
        self._intact = any(_is_fragile(name) for name in self._known.intersection(written))

    def original(self, name: str) -> str | None:
        """Even a known name is in doubt, as 1.1 is beside 1.10, unless the file has kept such a name."""
        others = [each for value in _values_of_saved(name) for each in self._by_value.get(value, [])]
        others = [each for each in others if each != name]
        if name in self._known:
            others = [
                each for each in others if _is_fragile(each) and not self._intact and not _is_fragile(name)
            ]
        return others[0] if others else None


def looks_rewritten(name: str) -> bool:
    return bool(SCIENTIFIC.fullmatch(name) or SAVED_DATE.fullmatch(name)) or name in MISSING


def _is_fragile(name: str) -> bool:
    """Whether the name is a number that no spreadsheet would write this way."""
    return _number(name) is not None and not (AS_SAVED.fullmatch(name) or name.endswith("%"))


def _number(name: str) -> Decimal | None:
    found = NUMBER.fullmatch(name)
    return Decimal(found[1].replace(",", ".")) / (100 if found[2] else 1) if found else None


def _parts(name: str) -> list[int] | None:
    """The numbers of what may be a date, with a month's name as its number."""
    text = re.sub(MONTH, lambda found: f"-{MONTHS.index(found[1]) + 1}-", name.lower())
    text = re.sub(r"[ t]00?:00(:00)?$", "", text)
    return list(map(int, re.findall(r"\d+", text))) if re.fullmatch(r"[\d\-/. ]+", text) else None


def _date(parts: Iterable[int]) -> Hashable:
    """Locales differ in the order of day and month, and in the digits of a year."""
    return "date", tuple(sorted(part % 100 for part in parts))


def _time(name: str) -> list[Hashable]:
    found = re.fullmatch(r"(\d\d?):(\d\d?)(?::00)?(?: AM)?", name)
    return [("time", int(found[1]), int(found[2]))] if found else []


def _values_of_typed(name: str) -> list[Hashable]:
    values = _time(name)
    if (number := _number(name)) is not None:
        # In scientific notation, a spreadsheet saves only the digits that it shows.
        values += [number, *(("rounded", f"{number:.{digits}E}") for digits in range(6) if number)]
    if (parts := _parts(name)) and len(parts) in (2, 3):
        values.append(_date(parts))
    return values


def _values_of_saved(name: str) -> list[Hashable]:
    if (number := _number(name)) is not None:
        if shown := SCIENTIFIC.fullmatch(name):
            return [number, ("rounded", f"{number:.{len(shown[1] or '')}E}")]
        return [number]
    parts = _parts(name) or []
    is_full_date = len(parts) == 3 and (max(parts) >= 1900 or "/" in name)
    if not (is_full_date or SAVED_DATE.fullmatch(name)):
        return _time(name)
    # A date that lacked its year has been given one.
    without_year = parts[1:] if parts[0] >= 1900 else parts[:2]
    return [_date(parts), _date(without_year)]
