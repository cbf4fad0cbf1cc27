"""The labels that a new project starts with: the user's, or a simulation's first few."""

import shlex
from pathlib import Path

import numpy as np

from ssal_cli.common.errors import UsageError
from ssal_cli.common.progress import note, warn
from ssal_cli.ingest.draft import Draft
from ssal_cli.ingest.intake import Intake, intake_of
from ssal_cli.labels.answer import SENT_NAME
from ssal_cli.labels.answers import Matcher
from ssal_cli.labels.finder import Finder
from ssal_cli.labels.formats import read_answers
from ssal_cli.labels.names import match_names, spellings
from ssal_cli.sources.decode import Decoding
from ssal_cli.sources.folders import class_folders
from ssal_cli.sources.scan import scan

NAMES_SHOWN = 3


def give_labels(draft: Draft, labels: Path) -> None:
    """From a label file, or from class folders, whose images join the pool if the source has them not."""
    if labels.is_dir() and draft.extent:
        draft.pools += _not_in_pool(draft.pools[0], labels.resolve(), draft.extent.decoding)
    finder = Finder(
        draft.ids.tolist(),
        draft.paths,
        draft.pixel_digests.tolist(),
        str(draft.pools[0].root or ""),
        unreadable=[path for pool in draft.pools for path in pool.unreadable],
    )
    matched = Matcher(finder, draft.classes).match(read_answers(labels), labels)
    draft.labels = {image: label for image, label in matched.items() if label}


def _not_in_pool(pool: Intake, folder: Path, decoding: Decoding) -> list[Intake]:
    if pool.root and folder == pool.root.resolve():
        return []
    split = class_folders(folder)
    rows = [row for row, name in enumerate(split.names) if split.labels[row] and not SENT_NAME.search(name)]
    found = intake_of(str(folder), "pool", split, scan(split, rows, decoding), decoding.white)
    found = found.without(np.isin(found.columns["pixel_digests"], pool.columns["pixel_digests"]))
    found.ids = found.ids + pool.ids[-1] + 1
    return [found] if found.paths or found.unreadable else []


def simulate(draft: Draft, per_class: int, seed: int) -> None:
    """Reveal each class's first images in one random order, so that a larger count extends a smaller one."""
    pool = draft.pools[0]
    present = {label for label in pool.labels if label}
    listed = [name for name in dict.fromkeys(draft.classes) if name in present]
    classes = listed + sorted(present.difference(listed), key=_numbers_first)
    drawn: dict[str | None, list[int]] = {name: [] for name in classes}
    for row in np.random.default_rng([seed, 1]).permutation(len(pool.ids)).tolist():
        if len(drawn[pool.labels[row]]) < per_class:
            drawn[pool.labels[row]].append(int(pool.ids[row]))
    if short := [name for name in classes if len(drawn[name]) < per_class]:
        raise UsageError(
            f"--per-class {per_class} is too many: class {short[0]!r} has {len(drawn[short[0]])} images."
        )
    draft.simulation, draft.classes = True, classes
    draft.labels = {image: name for name in classes for image in drawn[name]}


def _numbers_first(name: str) -> tuple[int, str]:
    return int(name) if name.isdecimal() else -1, name


def note_unused_labels(draft: Draft) -> None:
    """A source's subfolders are often sites or dates, so they are never taken for classes unasked."""
    pool = draft.pools[0]
    names = list(dict.fromkeys(filter(None, pool.labels)))
    if len(names) < 2:
        return
    if not pool.root:
        note("The source's own labels are not used. --per-class N would simulate labelling with them.")
        return
    what = "subfolders" if Path(draft.source).is_dir() else "labels"
    note(
        f"The source's {what} ({_some(names)}) are not taken for classes. If they are, import them with "
        f"`ssal label {shlex.quote(draft.source)} --import`, as `init --labels` does."
    )


def check_test_classes(draft: Draft) -> None:
    """Raises UsageError now, and not at the first score, if a name may stand for several classes."""
    classes = {*draft.classes, *draft.labels.values()}
    if not (draft.test and draft.test.root and classes):
        return
    matched = match_names(filter(None, draft.test.labels), spellings(classes), distinct=True)
    if unknown := [name for name in matched.values() if name not in classes]:
        warn(
            f"{len(unknown):,} of the test set's classes ({_some(unknown)}) are not among the project's. "
            "Their images count as wrong until a class of that name has labels."
        )


def _some(names: list[str]) -> str:
    return ", ".join(names[:NAMES_SHOWN]) + (", ..." if len(names) > NAMES_SHOWN else "")
