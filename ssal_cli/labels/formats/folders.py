"""Images sorted into a folder for each class."""

from collections.abc import Iterator
from pathlib import Path

from ssal_cli.common.errors import UsageError
from ssal_cli.common.progress import warn
from ssal_cli.labels.answer import Answer
from ssal_cli.labels.names import class_of_folder
from ssal_cli.sources.folders import class_folders
from ssal_cli.sources.scan import identities

CVAT_UNTAGGED = "no_label"
SORTED_TABLE = "sorted.csv"
"""It marks a pool that ssal has sorted, whose top folders are no classes."""


def read(root: Path) -> Iterator[Answer]:
    if (root / SORTED_TABLE).is_file():
        raise UsageError(
            f"{root} is a sorted pool, which holds the model's labels too. Import its folder `given`, or "
            "another one that you have looked through."
        )
    split = class_folders(root)
    named = zip(split.names, split.labels, strict=True)
    folders = {name: folder for name, folder in named if folder and folder != CVAT_UNTAGGED}
    for name, digest in identities(split, list(folders)).items():
        if isinstance(digest, str):
            warn(f"Skipped the label of {root / name}: {digest}.")
        else:
            yield Answer(name, class_of_folder(folders[name]), path=name, digest=digest)
