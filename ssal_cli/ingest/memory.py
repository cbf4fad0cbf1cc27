"""A new project's pool and test set from what a program holds in memory."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from ssal_cli.common.errors import UsageError
from ssal_cli.ingest.draft import Draft
from ssal_cli.ingest.reading import Labels, Origin, Sampling, draft_of_features, draft_of_images
from ssal_cli.labels.names import clean, match_names, spellings
from ssal_cli.sources.archive import archive_reader, write_archive
from ssal_cli.sources.base import Split
from ssal_cli.sources.decode import Stored
from ssal_cli.sources.features import FeatureSplit, checked_features
from ssal_cli.sources.memory import LABEL_KEYS, as_array, is_array, is_vector, items_of

SOURCE = "memory"
Given = Sequence[Any] | Mapping[int, Any] | np.ndarray
"""Labels, by row: names, or numbers that are places among the classes. None, NaN and -1 stand for none."""


def classes_of(data: Any) -> list[str]:
    """The names that a data set of torchvision or Hugging Face, or a subset of one, has for its numbers."""
    if hasattr(data, "dataset") and hasattr(data, "indices"):
        return classes_of(data.dataset)
    if isinstance(columns := getattr(data, "features", None), Mapping):
        return list(getattr(next((columns[key] for key in LABEL_KEYS if key in columns), None), "names", ()))
    return [str(name) for name in getattr(data, "classes", ())]


def read_memory(
    data: Any, labels: Given | None, classes: Sequence[str], archive: Path, title: str
) -> Split | FeatureSplit:
    """Images are written to `archive`, and read from there. `labels` win over those that `data` has."""
    if is_array(data) and data.ndim == 2:
        features = checked_features(as_array(data), "The features")
        return FeatureSplit(features, _names([None] * len(features), labels, classes))
    items, own = items_of(data), list[object]()
    if (first := next(items, None)) is None:
        raise UsageError("There are no images in the data.")

    def contents() -> Iterator[Stored]:
        for item in chain([first], items):
            if (is_vector(item) or is_vector(first)) and np.shape(item.content) != np.shape(first.content):
                raise UsageError(f"Row {len(own)} and row 0 are neither two images nor vectors of one width.")
            own.append(item.label)
            yield item.content

    if is_vector(first):
        features = checked_features(np.array(list(contents())), "The features")
        return FeatureSplit(features, _names(own, labels, classes))
    write_archive(archive, title, contents())
    names = [f"{title}/{row}" for row in range(len(own))]
    return Split(names, archive_reader(archive), _names(own, labels, classes), archive=archive)


def draft_of(pool: Split | FeatureSplit, test: Split | FeatureSplit | None, sampling: Sampling) -> Draft:
    if test and not any(test.labels):
        raise UsageError("The test set has no labels.")
    if isinstance(pool, Split) and not isinstance(test, FeatureSplit):
        tested = Origin(SOURCE, "test", test) if test else None
        draft = draft_of_images(Origin(SOURCE, "pool", pool), tested, sampling)
        draft.drop_test_images()
        return draft
    if isinstance(pool, Split) or isinstance(test, Split):
        raise UsageError("The pool and the test set must both be images, or both be features.")
    if test and test.features.shape[1] != pool.features.shape[1]:
        raise UsageError("The features of the test set and of the pool differ in width.")
    return draft_of_features(SOURCE, pool, test, sampling)


def _names(own: list[object], labels: Given | None, classes: Sequence[str]) -> Labels:
    values = own
    if isinstance(labels, Mapping):
        if strays := [row for row in labels if row not in range(len(own))]:
            raise UsageError(f"There is a label for row {strays[0]!r}, and the rows are 0 to {len(own) - 1}.")
        values = [labels.get(row) for row in range(len(own))]
    elif labels is not None:
        values = as_array(labels).tolist() if is_array(labels) else list(labels)
        if len(values) != len(own):
            raise UsageError(
                f"There are {len(values):,} labels for {len(own):,} rows. Give None for no label."
            )
    written = [_name(value, classes) for value in values]
    names = match_names(filter(None, written), spellings(map(clean, classes)), distinct=True)
    return [names[name] if name else None for name in written]


def _name(label: Any, classes: Sequence[str]) -> str | None:
    label = label.tolist() if hasattr(label, "tolist") else label
    if label is None or isinstance(label, str):
        return label or None
    if isinstance(label, float) and math.isnan(label):
        return None
    if not (isinstance(label, int) or (isinstance(label, float) and label.is_integer())):
        raise UsageError(f"A label is a name or a whole number, and {label!r} is neither.")
    if label < 0:
        return None
    if classes and label >= len(classes):
        raise UsageError(f"The label {label} is no place among the {len(classes)} classes, counted from 0.")
    return classes[int(label)] if classes else str(int(label))
