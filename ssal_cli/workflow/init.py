"""Making a project from a source."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ssal_cli.errors import UsageError
from ssal_cli.labeling.answers import Matcher, read_answers
from ssal_cli.progress import warn
from ssal_cli.project import hidden
from ssal_cli.project.store import Project, creating, require_vacant
from ssal_cli.sources.decode import Decoding
from ssal_cli.sources.features import read_features
from ssal_cli.sources.locate import is_named, locate, open_source
from ssal_cli.sources.scan import STORED_SIDE, survey
from ssal_cli.workflow.intake import Intake, choose_rows, take_features, take_images
from ssal_cli.workflow.status import status


def init(
    folder: Path,
    source: str,
    per_class: int | None = None,
    test: str | None = None,
    labels: Path | None = None,
    classes: Sequence[str] = (),
    pool_size: int | None = None,
    seed: int = 0,
) -> dict[str, Any]:
    """Everything is read and checked before the first byte of the project is written."""
    require_vacant(folder)
    source, test = locate(source), locate(test) if test else None
    simulation = is_named(source) or per_class is not None
    if simulation and (labels or classes):
        raise UsageError(
            "A simulation takes its labels and classes from the source. Drop --labels and --classes."
        )

    if source.lower().endswith(".npz"):
        pool, held_out = _read_features(source, test, simulation, pool_size, seed)
        side, white, order = None, 0.0, []
    else:
        pool, held_out, side, white, order = _read_images(source, test, simulation, pool_size, seed)

    given: dict[int, str] = {}
    if simulation:
        present = {label for label in pool.labels if label}
        classes = [name for name in dict.fromkeys(order) if name in present] or _in_order(present)
        given = _draw_per_class(pool, classes, 1 if per_class is None else per_class, seed)
    elif labels:
        given = Matcher(pool.ids.tolist(), pool.paths, classes).match(read_answers(labels), labels)

    with creating(folder) as event:
        parts = [pool.store(folder, "pool", "images/pool.h5")]
        if simulation:
            hidden.hide(folder, "pool", [label or "" for label in pool.labels])
        if held_out:
            parts.append(held_out.store(folder, "test", "images/test.h5"))
            hidden.hide(folder, "test", [label or "" for label in held_out.labels])
        event |= {"source": source, "simulation": simulation, "seed": seed, "side": side, "white": white}
        event |= {"parts": parts, "classes": list(dict.fromkeys([*classes, *given.values()]))}
        event["labels"] = list(given.items())
    project = Project(folder)
    with project.writing():
        return status(project)


def _read_features(
    source: str, test: str | None, simulation: bool, pool_size: int | None, seed: int
) -> tuple[Intake, Intake | None]:
    if test:
        raise UsageError("Put the test set into the same file, as 'test_embeddings' and 'test_labels'.")
    pool, held_out = read_features(Path(source))
    _require_labels(pool.labels, source, simulation)
    return (
        take_features(source, "pool", pool, choose_rows(pool.labels, simulation, pool_size, seed)),
        take_features(source, "test", held_out, choose_rows(held_out.labels, True)) if held_out else None,
    )


def _read_images(
    source: str, test: str | None, simulation: bool, pool_size: int | None, seed: int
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

    side, white = survey(opened.pool)
    decoding = Decoding(min(side, STORED_SIDE), white)
    rows = choose_rows(opened.pool.labels, simulation, pool_size, seed)
    held_out = None
    if test_split:
        held_out = take_images(
            test_source, test_name, test_split, choose_rows(test_split.labels, True), decoding
        )
    pool = take_images(source, "pool", opened.pool, rows, decoding)
    # A published benchmark keeps its split as it is, so that results can be compared.
    if held_out and pool.root and not is_named(source):
        leaked = np.isin(pool.columns["digests"], held_out.columns["digests"])
        if leaked.all():
            raise UsageError("Every image of the pool is also in the test set.")
        if leaked.any():
            warn(f"{leaked.sum():,} images are also in the test set, and are left out of the pool.")
            pool = pool.without(leaked)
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
