"""Images sorted into a folder for each class."""

from collections.abc import Iterator
from pathlib import Path

from ssal_cli.common.errors import UsageError
from ssal_cli.labels.answer import Answer
from ssal_cli.labels.names import class_of_folder
from ssal_cli.sources.decode import UnreadableImage, digest_of
from ssal_cli.sources.folders import class_folders

CVAT_UNTAGGED = "no_label"


def read(root: Path) -> Iterator[Answer]:
    split = class_folders(root)
    for name, folder in zip(split.names, split.labels, strict=True):
        if folder and folder != CVAT_UNTAGGED:
            try:
                yield Answer(name, class_of_folder(folder), path=name, digest=digest_of(split.read(name)))
            except UnreadableImage as reason:
                raise UsageError(f"Cannot read {root / name}: {reason}.") from None
