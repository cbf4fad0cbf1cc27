"""Matching answers to images and classes. Anything doubtful stops the whole import."""

import shlex
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path

from ssal_cli.common.errors import UsageError
from ssal_cli.common.progress import warn
from ssal_cli.labels.answer import Answer, Entry
from ssal_cli.labels.finder import Finder
from ssal_cli.labels.names import KnownNames, clean, folded, match_names, spellings
from ssal_cli.labels.spreadsheets import Rewritings, looks_rewritten
from ssal_cli.labels.typos import Typos

PROBLEMS_SHOWN = 20
WARNINGS_SHOWN = 5


class Matcher:
    def __init__(
        self,
        finder: Finder,
        classes: Iterable[str],
        former: Mapping[str, str] = {},
        as_written: Collection[str] = (),
    ) -> None:
        """`former` maps names from before a rename or a merge to today's.

        `as_written` are classes that the user has vouched for, so that they are never taken for a slip.
        """
        self._finder, self._classes = finder, list(classes)
        self._known, self._as_written = spellings(self._classes, former), set(as_written)

    def match(self, answers: Iterable[Answer], file: Path | None = None) -> dict[int, str | None]:
        """Each image's class, or None if it was only skipped. Raises UsageError with every problem."""
        failed = f"Nothing was imported from {file}:" if file else "Nothing was labelled:"
        try:
            settled, reading = self._finder.settle(list(answers), file)
            classes, doubts = self._match_classes(settled)
        except UsageError as doubt:
            raise UsageError(f"{failed}\n  {doubt}") from None
        labels: dict[int, str | None] = {}
        problems, left_out = [], []
        for answer in settled:
            try:
                image = self._finder.find(answer, reading)
                if image is None:
                    left_out.append(f"{answer.path} is not a readable image, so its label is left out.")
                elif answer.label is None:
                    labels.setdefault(image, None)
                elif answer.label in doubts:
                    raise UsageError(doubts[answer.label])
                elif labels.get(image) in (None, label := classes[answer.label]):
                    labels[image] = label
                else:
                    raise UsageError(f"image {image} is labelled both {labels[image]!r} and {label!r}")
            except UsageError as doubt:
                problems.append(f"{answer.place}: {doubt}")
        if problems:
            raise UsageError("\n  ".join([failed, *_first(problems, PROBLEMS_SHOWN)]))
        for message in [*_first(left_out, WARNINGS_SHOWN), *_first(self._remarks(classes), WARNINGS_SHOWN)]:
            warn(message)
        return labels

    def _match_classes(self, answers: Sequence[Answer]) -> tuple[dict[str, str], dict[str, str]]:
        """The class of each sound name, and what is wrong with each other name."""
        entries = {answer.label: answer.entry for answer in answers if answer.label is not None}
        index, typos, rewritings = (
            KnownNames(self._known),
            Typos(self._classes),
            Rewritings(self._known, entries),
        )
        doubts = {}
        for name, entry in entries.items():
            try:
                known = index.find(name)
                # A number's `.0` is forgiven like letter case.
                if entry is Entry.CELL and name not in self._as_written and known in (None, name):
                    _refuse_slip(name, rewritings.original(name), "what a spreadsheet makes of")
                if known is None:
                    _refuse_slip(name, typos.meant(clean(name)), "a typo of")
            except UsageError as doubt:
                doubts[name] = str(doubt)
        distinct = all(entry is Entry.PICKED for entry in entries.values())
        return match_names([name for name in entries if name not in doubts], self._known, distinct), doubts

    def _remarks(self, classes: Mapping[str, str]) -> list[str]:
        """What the user should know about the new classes."""
        new = {typed: name for typed, name in classes.items() if name not in self._known}
        remarks = [
            f"{typed!r} is taken for the new class {name!r}. To keep them apart, add both classes first."
            for typed, name in new.items()
            if clean(typed) != name
        ]
        earlier = Typos()
        for name in dict.fromkeys(new.values()):
            if (twin := earlier.meant(name)) and folded(twin) != folded(name):
                remarks.append(
                    f"The new classes {twin!r} and {name!r} look alike. `ssal classes merge` joins them."
                )
            if looks_rewritten(name):
                remarks.append(f"The new class {name!r} looks like a spreadsheet's work, or a missing value.")
            earlier.add(name)
        return remarks


def _refuse_slip(name: str, meant: str | None, relation: str) -> None:
    if meant:
        raise UsageError(
            f"{name!r} looks like {relation} {meant!r}; "
            f"correct it, or keep it with --new-class {shlex.quote(name)}"
        )


def _first(messages: list[str], count: int) -> list[str]:
    return messages if len(messages) <= count else [*messages[:count], f"and {len(messages) - count:,} more"]
