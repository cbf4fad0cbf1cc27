"""Matching the rows of a label file to images and classes. Anything doubtful stops the whole import."""

import shlex
from collections.abc import Iterable, Mapping
from pathlib import Path

from ssal_cli.common.errors import UsageError
from ssal_cli.common.progress import warn
from ssal_cli.labels.finder import Finder
from ssal_cli.labels.formats import Answer
from ssal_cli.labels.names import clean, folded, new_names
from ssal_cli.labels.typos import likely_meant

PROBLEMS_SHOWN = 20
NEW_CLASSES_COMPARED = 300


class Matcher:
    def __init__(self, finder: Finder, classes: Iterable[str], former: Mapping[str, str] = {}) -> None:
        """`former` maps names from before a rename or a merge to today's."""
        self._finder, self._known = finder, list(classes)
        self._meant = {**former, **{name: name for name in self._known}}
        self._spellings = {folded(name): meant for name, meant in self._meant.items()}
        self._new: list[str] = []

    def match(self, answers: Iterable[Answer], file: Path) -> dict[int, str | None]:
        """None marks an image that was only skipped."""
        labels: dict[int, str | None] = {}
        problems = []
        for answer in answers:
            try:
                image = self._finder.find(answer)
                if image is None:
                    warn(f"{answer.path} is not a readable image, so its label is left out.")
                elif answer.label is None:
                    labels.setdefault(image, None)
                elif labels.get(image) in (None, label := self._class(answer.label)):
                    labels[image] = label
                else:
                    raise UsageError(f"image {image} is labelled both {labels[image]!r} and {label!r}")
            except UsageError as doubt:
                problems.append(f"  {answer.place}: {doubt}")
        if problems:
            more = [f"  and {len(problems) - PROBLEMS_SHOWN} more"] * (len(problems) > PROBLEMS_SHOWN)
            raise UsageError(
                "\n".join([f"Nothing was imported from {file}:", *problems[:PROBLEMS_SHOWN], *more])
            )
        for place, name in enumerate(new_names(self._new, self._known)[:NEW_CLASSES_COMPARED]):
            if twin := likely_meant(name, self._new[:place]):
                warn(f"The new classes {twin!r} and {name!r} look alike. `ssal classes merge` joins them.")
        return labels

    def _class(self, label: str) -> str:
        if meant := self._meant.get(label) or self._spellings.get(folded(label)):
            return meant
        name = clean(label)
        if meant := likely_meant(name, self._known):
            raise UsageError(
                f"{name!r} looks like a typo of {meant!r}; if not, pass --new-class {shlex.quote(name)}"
            )
        self._spellings[folded(name)] = name
        self._new.append(name)
        return name
