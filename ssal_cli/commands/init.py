"""Making a project from a source."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ssal_cli.commands.status import Status, status
from ssal_cli.common.errors import UsageError
from ssal_cli.common.progress import warn
from ssal_cli.common.settings import Count, NonNegative, Seed, checked
from ssal_cli.ingest.intake import (
    Intake,
    choose_rows,
    duplicates,
    in_folders,
    intake_of,
    require_images,
    scan_first,
    take_features,
    take_images,
)
from ssal_cli.ingest.progressive import take_first
from ssal_cli.ingest.share import share_rows
from ssal_cli.labels.answers import Matcher
from ssal_cli.labels.finder import SENT_NAME, Finder
from ssal_cli.labels.formats import read_answers
from ssal_cli.labels.names import new_names
from ssal_cli.project import hidden
from ssal_cli.project.images import Created
from ssal_cli.project.store import Project, creating, require_vacant
from ssal_cli.sources.decode import Decoding
from ssal_cli.sources.features import read_features
from ssal_cli.sources.folders import class_folders
from ssal_cli.sources.locate import is_named, locate, open_source
from ssal_cli.sources.scan import scan, stored_decoding


class Initialised(Status):
    duplicates: int


def init(
    folder: Path,
    source: str,
    per_class: int | None = None,
    test: str | None = None,
    labels: Path | None = None,
    classes: Sequence[str] = (),
    pool_size: int | None = None,
    seed: int = 0,
    hold_out: Sequence[str] = (),
    cut_test: bool = False,
) -> Initialised:
    """Everything is read and checked before the first byte of the project is written."""
    checked(NonNegative | None, per_class=per_class)
    checked(Count | None, pool_size=pool_size)
    checked(Seed, seed=seed)
    require_vacant(folder)
    source, test = locate(source), locate(test) if test else None
    simulation = is_named(source) or per_class is not None
    if simulation and (labels or classes):
        raise UsageError(
            "A simulation takes its labels and classes from the source. Drop --labels and --classes."
        )

    if hold_out and (simulation or test):
        raise UsageError("--hold-out is for real labelling without a test set. Use --test alone.")

    # Labels may name any image of the source, so with them the subset is drawn afterwards.
    size = None if labels else pool_size
    order: list[str]
    if source.lower().endswith(".npz"):
        pool, held_out = _read_features(source, test, simulation, size, seed, cut_test)
        side, white, order = None, 0.0, []
    else:
        pool, held_out, side, white, order = _read_images(source, test, simulation, size, seed, cut_test)

    pools = [pool]
    given: dict[int, str] = {}
    if not simulation:
        classes = new_names(classes, [])
        if labels:
            if labels.is_dir() and side:
                pools += _not_in_pool(pool, labels, stored_decoding(side, white))
            given = _match(pools, labels, classes)
    # A published benchmark keeps its split as it is, so that results can be compared.
    if held_out and pool.root and not is_named(source):
        pools = _without_test_images(pools, held_out)
    if labels and pool_size:
        pools = _subset(pools, given, pool_size, seed)
    if given:
        kept = {image for each in pools for image in each.ids.tolist()}
        given = {image: label for image, label in given.items() if image in kept}
    if simulation:
        pool = pools[0]
        present = {label for label in pool.labels if label}
        classes = [name for name in dict.fromkeys(order) if name in present] or _in_order(present)
        given = _draw_per_class(pool, classes, 1 if per_class is None else per_class, seed)
    held_folders, held = _hold_out(pools, hold_out)

    with creating(folder) as commit:
        files = ("images/pool.h5", "images/labelled.h5")
        parts = [each.store(folder, "pool", file) for each, file in zip(pools, files, strict=False)]
        if simulation:
            hidden.hide(folder, "pool", [label or "" for label in pool.labels])
        if held_out:
            parts.append(held_out.store(folder, "test", "images/test.h5"))
            hidden.hide(folder, "test", [label or "" for label in held_out.labels])
        commit(
            Created(
                source=source,
                simulation=simulation,
                seed=seed,
                side=side,
                white=white,
                parts=parts,
                classes=list(dict.fromkeys([*classes, *given.values()])),
                labels=list(given.items()),
                held_folders=held_folders,
                held=held,
            )
        )
    project = Project(folder)
    with project.writing():
        return initialised(project)


def initialised(project: Project) -> Initialised:
    """Where a project stands after images came in. Copies among its files get a warning."""
    images = project.images
    groups = duplicates(images.digests, images.paths) if project.state.parts[0].root else []
    copies = sum(len(group) - 1 for group in groups)
    if copies:
        warn(
            f"{copies:,} images are duplicates, such as {groups[0][1]} of {groups[0][0]}. They keep "
            "their ids. `ssal status --files` lists them."
        )
    return Initialised(**status(project), duplicates=copies)


def start(folder: Path, source: str, classes: Sequence[str] = (), seed: int = 0) -> Project:
    """A project for real labelling, at once: of a folder's files, all but a first sample are left waiting.

    `ingest.progressive` reads the rest. Other kinds of source are read whole.
    """
    checked(Seed, seed=seed)
    require_vacant(folder)
    source, names = locate(source), new_names(classes, [])
    has_files = not (is_named(source) or source.lower().endswith(".npz"))
    split = open_source(source, labeled=False).pool if has_files else None
    if not (split and split.root):
        init(folder, source, classes=classes, seed=seed)
        return Project(folder)
    first = take_first(source, split, choose_rows(split.labels, False), seed)
    with creating(folder) as commit:
        commit(
            Created(
                source=source,
                simulation=False,
                seed=seed,
                side=first.extent.side,
                white=first.extent.white,
                parts=[first.store(folder)],
                classes=names,
                labels=[],
                waiting=len(first.waiting_ids),
            )
        )
    return Project(folder)


def _joined(pools: list[Intake]) -> tuple[np.ndarray, list[str], np.ndarray]:
    ids, digests = [each.ids for each in pools], [each.columns["pixel_digests"] for each in pools]
    return np.concatenate(ids), [path for each in pools for path in each.paths], np.concatenate(digests)


def _not_in_pool(pool: Intake, labels: Path, decoding: Decoding) -> list[Intake]:
    """Class folders may hold images that the source has not, which then join the pool."""
    split = class_folders(labels.resolve())
    if pool.root and split.root == pool.root.resolve():
        return []
    rows = np.flatnonzero([bool(label) for label in split.labels])
    found = intake_of(str(split.root), "pool", split, scan(split, rows.tolist(), decoding), decoding.white)
    sent = np.array([bool(SENT_NAME.search(path)) for path in found.paths], bool)
    found = found.without(sent | np.isin(found.columns["pixel_digests"], pool.columns["pixel_digests"]))
    found.ids = found.ids + pool.ids[-1] + 1
    return [found] if found.paths or found.unreadable else []


def _match(pools: list[Intake], labels: Path, classes: Sequence[str]) -> dict[int, str]:
    ids, paths, digests = _joined(pools)
    unreadable = [path for each in pools for path in each.unreadable]
    finder = Finder(ids.tolist(), paths, digests.tolist(), str(pools[0].root or ""), unreadable=unreadable)
    matched = Matcher(finder, classes).match(read_answers(labels), labels)
    return {image: label for image, label in matched.items() if label}


def _without_test_images(pools: list[Intake], held_out: Intake) -> list[Intake]:
    leaked = [np.isin(each.columns["pixel_digests"], held_out.columns["pixel_digests"]) for each in pools]
    if leaked[0].all():
        raise UsageError("Every image of the pool is also in the test set.")
    if count := sum(each.sum() for each in leaked):
        warn(f"{count:,} images are also in the test set, and are left out of the pool.")
    return [each.without(dropped) for each, dropped in zip(pools, leaked, strict=True)]


def _subset(pools: list[Intake], given: dict[int, str], size: int, seed: int) -> list[Intake]:
    """Labelled images come first."""
    order = np.random.default_rng([seed, 0]).permutation(_joined(pools)[0]).tolist()
    if len(given) > size:
        warn(f"--pool-size keeps only {size:,} of the {len(given):,} labelled images.")
    kept = sorted(order, key=lambda image: image not in given)[:size]
    return [each.without(~np.isin(each.ids, kept)) for each in pools]


def _hold_out(pools: list[Intake], names: Sequence[str]) -> tuple[list[str], list[int]]:
    """The folders relative to the source, and the ids of their images and of all copies of those."""
    if not names:
        return [], []
    ids, paths, digests = _joined(pools)
    folders = []
    for name in names:
        readings = Path(name).as_posix(), os.path.relpath(name, pools[0].root)
        folder = next((each for each in readings if in_folders(paths, [each]).any()), None)
        if folder is None:
            raise UsageError(f"--hold-out {name}: the source has no such folder with images in it.")
        folders.append(folder)
    held = np.isin(digests, digests[in_folders(paths, folders)])
    if held.all():
        raise UsageError("--hold-out leaves no image in the pool.")
    return folders, ids[held].tolist()


def _read_features(
    source: str, test: str | None, simulation: bool, pool_size: int | None, seed: int, cut_test: bool
) -> tuple[Intake, Intake | None]:
    if test:
        raise UsageError("Put the test set into the same file, as 'test_embeddings' and 'test_labels'.")
    pool, held_out = read_features(Path(source))
    _require_labels(pool.labels, source, simulation)
    if cut_test and not held_out:
        share = share_rows(pool.labels)
        rest = choose_rows(pool.labels, simulation, pool_size, seed, without=share)
        return take_features(source, "pool", pool, rest), take_features(source, "pool", pool, share)
    return (
        take_features(source, "pool", pool, choose_rows(pool.labels, simulation, pool_size, seed)),
        take_features(source, "test", held_out, choose_rows(held_out.labels, True)) if held_out else None,
    )


def _read_images(
    source: str, test: str | None, simulation: bool, pool_size: int | None, seed: int, cut_test: bool
) -> tuple[Intake, Intake | None, int, float, list[str]]:
    opened = open_source(source, labeled=simulation)
    _require_labels(opened.pool.labels, source, simulation)
    test_source, test_name, test_split = source, "test", opened.test
    if test:
        other = open_source(test, labeled=True)
        test_source, test_name, test_split = (
            (test, "test", other.test) if other.test else (test, "pool", other.pool)
        )
        _require_labels(test_split.labels, test, True)

    share = share_rows(opened.pool.labels) if cut_test and not test_split else None
    rows = choose_rows(opened.pool.labels, simulation, pool_size, seed, without=share)
    found, extent = scan_first(opened.pool, rows)
    pool = require_images(intake_of(source, "pool", opened.pool, found, extent.white))
    (side, white), decoding = extent, extent.decoding
    held_out = None if share is None else take_images(source, "pool", opened.pool, share, decoding)
    if test_split:
        held_out = take_images(
            test_source, test_name, test_split, choose_rows(test_split.labels, True), decoding
        )
    return pool, held_out, side, white, opened.classes


def _require_labels(labels: list[str | None], source: str, needed: bool) -> None:
    if needed and not any(labels):
        raise UsageError(
            f"{source} has no labels, which --per-class and --test need: class folders, or a label column."
        )


def _in_order(names: set[str]) -> list[str]:
    return sorted(names, key=lambda name: (int(name) if name.isdecimal() else -1, name))


def _draw_per_class(pool: Intake, classes: Sequence[str], count: int, seed: int) -> dict[int, str]:
    """Each class's first images in one random order, so a larger count extends a smaller one."""
    drawn: dict[str | None, list[int]] = {name: [] for name in classes}
    for row in np.random.default_rng([seed, 1]).permutation(len(pool.ids)).tolist():
        if len(drawn[pool.labels[row]]) < count:
            drawn[pool.labels[row]].append(int(pool.ids[row]))
    if short := [name for name in classes if len(drawn[name]) < count]:
        raise UsageError(
            f"--per-class {count} is too many: class {short[0]!r} has {len(drawn[short[0]])} images."
        )
    return {image: name for name in classes for image in drawn[name]}
