"""Image data sets in the Parquet layout of the Hugging Face hub."""

import json
import re
import threading
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from itertools import accumulate
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from ssal_cli.common.errors import UsageError
from ssal_cli.sources.base import TEST_SPLITS, Source, Split, packed_split
from ssal_cli.sources.decode import UnreadableImage

LABEL_COLUMNS = ("label", "fine_label", "labels")


class Shards(NamedTuple):
    """Relative paths of Parquet files."""

    train: list[str]
    tests: list[list[str]]
    """Each split that may serve as the test set, the best first."""


def choose_shards(files: Iterable[str]) -> Shards:
    """Splits of other names, such as `train_noisy` beside `train`, are never mixed in."""
    splits: dict[str, list[str]] = {}
    for name in sorted(file for file in files if file.endswith(".parquet")):
        splits.setdefault(_split_of(name), []).append(name)

    def named(split: str) -> list[str]:
        if split in splits:
            return splits[split]
        # `cifar_train` is the train split if nothing else could be.
        similar = [name for name in splits if split in name.split("_")]
        if split == "train" and len(similar) > 1:
            raise UsageError(f"The data set has several train splits: {', '.join(similar)}.")
        return splits[similar[0]] if len(similar) == 1 and "train" not in splits else []

    train = named("train") or splits.get("")
    if not train:
        raise UsageError("The data set has no Parquet files of a train split.")
    folders = sorted({str(PurePosixPath(name).parent) for name in train})
    if len(folders) > 1:
        raise UsageError(f"The data set has several variants: {', '.join(folders)}. Add one to its path.")
    return Shards(train, [shards for split in TEST_SPLITS if (shards := named(split))])


def _split_of(path: str) -> str:
    """The last piece of the path that has a split's word in it, without a shard's number."""
    for piece in reversed(re.split(r"[-./]", path.lower())):
        if {"train", "extra", *TEST_SPLITS} & set(piece.split("_")):
            return re.sub(r"(_(\d+|of))+$", "", piece)
    return ""


def has_labels(paths: list[Path]) -> bool:
    """Test splits of competitions have a label column that holds only -1."""
    with _reading(paths[0].parent):
        return any(_read_split("test", paths)[0].labels)


@contextmanager
def _reading(folder: Path) -> Iterator[None]:
    from pyarrow import ArrowException

    try:
        yield
    except (ArrowException, IndexError, OSError) as error:
        raise UsageError(f"The Parquet files in {folder} cannot be read: {error}") from None


def read_parquet(root: Path) -> Source:
    shards = choose_shards(path.relative_to(root).as_posix() for path in root.rglob("*.parquet"))
    with _reading(root):
        pool, classes = _read_split("train", [root / name for name in shards.train])
        tests = (_read_split("test", [root / name for name in names])[0] for names in shards.tests)
        return Source(pool, next((test for test in tests if any(test.labels)), None), classes)


def _read_split(title: str, paths: list[Path]) -> tuple[Split, list[str]]:
    from pyarrow.parquet import ParquetFile

    files = [ParquetFile(path) for path in paths]
    image_column, label_column, classes = _columns(files[0].schema_arrow, paths[0])
    groups = [(file, group) for file in files for group in range(file.num_row_groups)]
    starts = list(accumulate((file.metadata.row_group(group).num_rows for file, group in groups), initial=0))
    one_reader = threading.Lock()

    @lru_cache(maxsize=8)
    def images_of(index: int) -> list[dict[str, Any] | None]:
        file, group = groups[index]
        with _reading(paths[0].parent):
            return file.read_row_group(group, [image_column])[0].to_pylist()

    def read_row(row: int) -> bytes:
        index = bisect_right(starts, row) - 1
        with one_reader:
            cell = images_of(index)[row - starts[index]] if index < len(groups) else None
        if not cell or cell["bytes"] is None:
            raise UnreadableImage("the row holds no image")
        return cell["bytes"]

    def name_of(value: Any) -> str | None:
        if value is None or value == -1:
            return None
        return classes[value] if classes else str(value)

    labels: list[str | None] = [None] * starts[-1]
    if label_column:
        labels = [name_of(value) for file in files for value in file.read([label_column])[0].to_pylist()]
    return packed_split(title, read_row, labels), classes


def _columns(schema: Any, path: Path) -> tuple[str, str | None, list[str]]:
    """The image column, the label column and the class names."""
    images = [
        field.name
        for field in schema
        if str(field.type).startswith("struct<") and "bytes:" in str(field.type)
    ]
    if not images:
        raise UsageError(f"{path} has no image column; its columns are {', '.join(schema.names)}.")
    features = (
        json.loads((schema.metadata or {}).get(b"huggingface", "{}")).get("info", {}).get("features", {})
    )
    named = {
        column: feature["names"]
        for column, feature in features.items()
        if isinstance(feature, dict) and feature.get("_type") == "ClassLabel"
    }
    candidates = [column for column in (*LABEL_COLUMNS, *named) if column in schema.names]
    return images[0], next(iter(candidates), None), named.get(candidates[0], []) if candidates else []
