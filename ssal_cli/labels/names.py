"""Class names: which are allowed, which are the same, and which look like a slip of the hand."""

import re
import unicodedata
from collections.abc import Iterable
from urllib.parse import unquote

from ssal_cli.common.errors import UsageError

MAX_NAME = 80
MAX_CLASSES = 10_000


def clean(name: str) -> str:
    name = unicodedata.normalize("NFC", name).strip()
    if not 0 < len(name) <= MAX_NAME:
        raise UsageError(f"a class name needs 1 to {MAX_NAME} characters, and {name[:MAX_NAME]!r} has not")
    if any(unicodedata.category(each) in ("Cc", "Cs") or each in "\ufffe\uffff" for each in name):
        raise UsageError(f"the class name {name!r} holds a line break or another control character")
    return name


def folded(name: str) -> str:
    """The same for names that differ only in letter case, spacing or invisible marks."""
    name = re.sub("[\u200b\ufeff\u200e\u200f]", "", unicodedata.normalize("NFC", name))
    return re.sub(r"^(\d+)\.0+$", r"\1", re.sub(r"[\s_]+", " ", name.casefold()).strip())


def new_names(names: Iterable[str], known: Iterable[str]) -> list[str]:
    """Those that are not another spelling of a known class, or of each other."""
    taken, new = {folded(name) for name in known}, []
    for name in map(clean, names):
        if folded(name) not in taken:
            taken.add(folded(name))
            new.append(name)
    if len(taken) > MAX_CLASSES:
        raise UsageError(f"A project can have {MAX_CLASSES:,} classes, not {len(taken):,}.")
    return new


def likely_meant(name: str, known: Iterable[str]) -> str | None:
    typed = folded(name)
    return next((each for each in known if each != name and _is_typo(typed, folded(each))), None)


def _is_typo(typed: str, known: str) -> bool:
    """Short real words often differ in one letter (cat, car, rat), so for them only typical slips count."""
    from rapidfuzz.distance import OSA

    if typed.isdecimal() and known.isdecimal():
        return typed.lstrip("0") == known.lstrip("0")  # A spreadsheet drops leading zeros.
    if _plain(typed) == _plain(known):
        return True
    distance, (short, long) = OSA.distance(typed, known, score_cutoff=2), sorted((typed, known), key=len)
    if distance > 2 or _marks(typed) != _marks(known):
        return False
    if distance == 2:
        return len(short) >= 9 and typed[:2] == known[:2]
    swapped, doubled = sorted(typed) == sorted(known), _single(typed) == _single(known)
    if swapped or doubled or long == f"{short}s":
        return True
    if typed[0] != known[0]:
        return len(short) >= 7
    no_vowel = not re.search("[aeiouy]", typed) and re.sub("[aeiouy]", "", known) == typed
    return len(long) >= 5 or no_vowel


def _plain(name: str) -> str:
    """Without full-width forms, inner spaces and hyphens, or the punctuation that ends a sentence."""
    name = unicodedata.normalize("NFKC", name).rstrip(".,;")
    return name[:1] + re.sub("[ -]", "", name[1:])


def _marks(name: str) -> list[str]:
    """What tells the members of a series apart: grade 1 and grade 2, type a and type b, cd4+ and cd4-."""
    letters = r"(?<=[ -])(?:\w|[ivx]+)\b|^\w\b" if name.isascii() else r"[^\x00-\u1fff]"
    return re.findall(rf"\d+|[+-]+$|{letters}", name)


def _single(name: str) -> str:
    return re.sub(r"(.)\1+", r"\1", name)


def folder_name(name: str) -> str:
    """A class as one visible folder on any system."""
    return re.sub(r'[/\\:*?"<>|%]|^[._]|\.$', lambda found: f"%{ord(found[0]):02X}", name)


def class_of_folder(folder: str) -> str:
    return unquote(folder) if folder_name(unquote(folder)) == folder else folder
