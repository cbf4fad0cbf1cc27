"""Matching the rows of a label file to images and classes. Anything doubtful stops the whole import."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property
from pathlib import Path

from ssal_cli.errors import UsageError
from ssal_cli.sources.folders import class_folders
from ssal_cli.sources.tables import read_table

PROBLEMS_SHOWN = 20
TYPO_SIMILARITY = 0.8


@dataclass
class Answer:
    place: str
    """Where in the file it stands."""
    label: str
    id: str = ""
    path: str = ""


class Doubt(Exception):
    pass


def read_answers(path: Path) -> list[Answer]:
    if path.is_dir():
        split = class_folders(path)
        pairs = zip(split.names, split.labels, strict=True)
        answers = [Answer(name, label, path=name) for name, label in pairs if label]
    else:
        rows = read_table(path, required=[("label",), ("id", "path")])
        answers = [
            Answer(f"line {line}", cells["label"], cells.get("id", ""), cells.get("path", ""))
            for line, cells in rows
            if cells["label"]
        ]
    if not answers:
        raise UsageError(f"{path} holds no labels. Fill in its label column.")
    return answers


def _folded(name: str) -> str:
    return re.sub(r"[\s_]+", " ", unicodedata.normalize("NFC", name).casefold()).strip()


class Matcher:
    def __init__(self, ids: Sequence[int], paths: Sequence[str], classes: Iterable[str]) -> None:
        self._paths = dict(zip(ids, paths, strict=True))
        self._known = list(classes)

    def match(self, answers: Iterable[Answer], file: Path) -> dict[int, str]:
        labels: dict[int, str] = {}
        new: dict[str, str] = {}
        problems = []
        for answer in answers:
            try:
                image, label = self._image(answer), self._class(answer.label, new)
                if labels.setdefault(image, label) != label:
                    raise Doubt(f"image {image} is labelled both {labels[image]!r} and {label!r}")
            except Doubt as doubt:
                problems.append(f"  {answer.place}: {doubt}")
        if problems:
            more = [f"  and {len(problems) - PROBLEMS_SHOWN} more"] * (len(problems) > PROBLEMS_SHOWN)
            raise UsageError(
                "\n".join([f"Nothing was imported from {file}:", *problems[:PROBLEMS_SHOWN], *more])
            )
        return labels

    @cached_property
    def _ids(self) -> dict[str, int]:
        return {path: image for image, path in self._paths.items()}

    def _image(self, answer: Answer) -> int:
        by_path = self._ids.get(answer.path.replace("\\", "/").removeprefix("./"))
        if answer.path and by_path is None:
            raise Doubt(f"no pool image has the path {answer.path!r}")
        if not answer.id:
            if by_path is None:
                raise Doubt("the row has neither id nor path")
            return by_path
        number = re.fullmatch(r"(\d+)(\.0+)?", answer.id)
        if not number or int(number[1]) not in self._paths:
            raise Doubt(f"no pool image has the id {answer.id!r}")
        if by_path not in (None, int(number[1])):
            raise Doubt(f"id {answer.id} is {self._paths[int(number[1])]!r}, not {answer.path!r}")
        return int(number[1])

    def _class(self, label: str, new: dict[str, str]) -> str:
        if label in self._known:
            return label
        known = {_folded(name): name for name in self._known}
        if _folded(label) in known:
            return known[_folded(label)]
        # Names that differ in a number, such as grade 1 and grade 2, are meant to differ.
        rivals = [name for name in known if re.findall(r"\d+", name) == re.findall(r"\d+", label)]
        if close := get_close_matches(_folded(label), rivals, 1, TYPO_SIMILARITY):
            raise Doubt(
                f"{label!r} looks like a typo of {known[close[0]]!r}; if not, pass --new-class {label!r}"
            )
        return new.setdefault(_folded(label), label)
