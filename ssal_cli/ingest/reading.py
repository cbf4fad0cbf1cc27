"""Reading a new project's pool and test set from their source."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ssal_cli.common.errors import UsageError
from ssal_cli.common.progress import warn
from ssal_cli.ingest.draft import Draft
from ssal_cli.ingest.intake import (
    MAX_IMAGES,
    intake_of,
    require_images,
    scan_first,
    take_features,
    take_images,
)
from ssal_cli.ingest.share import share_rows
from ssal_cli.labels.names import class_of_folder, match_names
from ssal_cli.sources.base import Split
from ssal_cli.sources.features import FeatureSplit, is_features, read_features
from ssal_cli.sources.locate import open_source

Labels = list[str | None]


@dataclass(frozen=True)
class Sampling:
    """Which of a source's images make the pool."""

    simulation: bool = False
    """Only those with a label."""
    size: int | None = None
    seed: int = 0
    cut_test: bool = False
    """Whether a source without a test set gives up a share for one."""

    def rows(self, labels: Labels, has_test: bool = True) -> tuple[np.ndarray, np.ndarray | None]:
        """Those of the pool, and of the share that is cut off, if one is."""
        rows = _labelled_rows(labels) if self.simulation else np.arange(len(labels))
        share = share_rows(labels) if self.cut_test and not has_test else None
        if share is not None:
            rows = np.setdiff1d(rows, share)
        if self.size is not None and self.size < len(rows):
            rows = np.sort(np.random.default_rng([self.seed, 0]).choice(rows, self.size, replace=False))
        if len(rows) > MAX_IMAGES:
            raise UsageError(f"{len(rows):,} images are over the limit of {MAX_IMAGES:,}. Use --pool-size.")
        return rows, share


@dataclass(frozen=True)
class Origin:
    """A split, with what a project needs to open it again."""

    source: str
    name: str
    """`pool` or `test`."""
    split: Split


def read_source(source: str, test: str | None, sampling: Sampling) -> Draft:
    """Both are as `locate` gives them. In a simulation, the draft's classes are the source's own order."""
    if is_features(source):
        if test:
            raise UsageError("Put the test set into the same file, as 'test_embeddings' and 'test_labels'.")
        return draft_of_features(source, *read_features(Path(source)), sampling)
    opened = open_source(source, labeled=sampling.simulation)
    tested = Origin(source, "test", opened.test) if opened.test else None
    if test:
        other = open_source(test, labeled=True)
        tested = Origin(test, "test", other.test) if other.test else Origin(test, "pool", other.pool)
    draft = draft_of_images(Origin(source, "pool", opened.pool), tested, sampling)
    draft.classes = opened.classes
    return draft


def draft_of_features(
    source: str, pool: FeatureSplit, test: FeatureSplit | None, sampling: Sampling
) -> Draft:
    if sampling.simulation:
        _require_labels(pool.labels, source)
    rows, share = sampling.rows(pool.labels, has_test=test is not None)
    draft = Draft(source, [take_features(source, "pool", pool, rows)])
    if test:
        draft.test = take_features(source, "test", test, _labelled_rows(test.labels))
    elif share is not None:
        draft.test = take_features(source, "pool", pool, share)
    return draft


def draft_of_images(pool: Origin, test: Origin | None, sampling: Sampling) -> Draft:
    """The pool's images decide how all are decoded."""
    split = _with_class_names(pool) if sampling.simulation else pool.split
    test_split = _with_class_names(test) if test else None
    rows, share = sampling.rows(split.labels, has_test=test is not None)
    found, extent = scan_first(split, rows)
    images = require_images(intake_of(pool.source, pool.name, split, found, extent.white))
    draft = Draft(pool.source, [images], extent=extent)
    if test and test_split:
        test_rows = _labelled_rows(test_split.labels)
        draft.test = take_images(test.source, test.name, test_split, test_rows, extent.decoding)
    elif share is not None:
        draft.test = take_images(pool.source, pool.name, split, share, extent.decoding)
    return draft


def _with_class_names(origin: Origin) -> Split:
    """The labels of folders and of CSV cells, spelled as an import of them would spell them."""
    split = origin.split
    _require_labels(split.labels, origin.source)
    if not split.root:
        return split
    written = {label: label if split.typed else class_of_folder(label) for label in split.labels if label}
    names = match_names(written.values(), {}, distinct=not split.typed)
    return replace(split, labels=[names[written[label]] if label else None for label in split.labels])


def _require_labels(labels: Labels, source: str) -> None:
    if not any(labels):
        raise UsageError(
            f"{source} has no labels, which --per-class and --test need: class folders, or a label column."
        )


def _labelled_rows(labels: Labels) -> np.ndarray:
    rows = np.flatnonzero([label is not None for label in labels])
    if len(rows) < len(labels):
        warn(f"{len(labels) - len(rows):,} images have no label in the source and are left out.")
    return rows
