"""Folders of image files: nested freely, sorted into classes, or in TinyImageNet's layout."""

import os
from collections import Counter
from contextlib import suppress
from pathlib import Path

from ssal_cli.common.errors import UsageError
from ssal_cli.common.progress import note, warn
from ssal_cli.sources.base import TEST_SPLITS, UNSUPPORTED, Source, Split, file_split
from ssal_cli.sources.decode import SUFFIXES, has_image_signature

IMAGE_SUFFIXES = (*SUFFIXES, *UNSUPPORTED)
"""Kinds that cannot be read are listed too, so that they are reported."""
SIDE_FILES = {
    ".aae",
    ".csv",
    ".db",
    ".ini",
    ".json",
    ".jsonl",
    ".md",
    ".tsv",
    ".txt",
    ".xml",
    ".xmp",
    ".yaml",
}
"""They often lie beside images, and nobody misses them."""
KINDS_SHOWN = 5
PROJECT_MARKER = "journal.jsonl"


def find_images(root: Path) -> list[str]:
    """Sorted relative paths. Hidden entries and ssal's own projects are left out."""
    return _list_files(root)[0]


def _list_files(root: Path) -> tuple[list[str], Counter[str]]:
    """The images, and how many other files there are of each suffix."""
    names, others, visited = [], Counter[str](), set()
    for folder, subfolders, files in os.walk(root, onerror=_warn_unlisted, followlinks=True):
        real = os.path.realpath(folder)
        if real in visited or PROJECT_MARKER in files:
            subfolders.clear()
            continue
        visited.add(real)
        subfolders[:] = sorted(name for name in subfolders if not name.startswith((".", "__MACOSX")))
        prefix = "" if Path(folder) == root else f"{Path(folder).relative_to(root).as_posix()}/"
        for name in files:
            if name.startswith("."):
                continue
            if is_image(folder, name):
                names.append(prefix + name)
            elif "." in name:
                others[name[name.rindex(".") :].lower()] += 1
    return sorted(names), others


def is_image(folder: str | Path, name: str) -> bool:
    """By the suffix, and by the first bytes where there is none, as in `download` or `scan 1.25`."""
    if name.lower().endswith(IMAGE_SUFFIXES):
        return True
    if name.rpartition(".")[2][:1].isalpha() and "." in name:
        return False
    path = Path(folder, name)
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return has_image_signature(file.read(12))
    return False


def _warn_unlisted(error: OSError) -> None:
    warn(f"Skipped the folder {error.filename}: {error.strerror}.")


def class_folders(root: Path, subfolder: str = "") -> Split:
    """Each image is labelled with the top folder that it lies in."""
    names, others = _list_files(root / subfolder)
    kinds = [f"{count:,} {suffix}" for suffix, count in others.most_common() if suffix not in SIDE_FILES]
    listed = ", ".join(kinds[:KINDS_SHOWN]) + (", ..." if len(kinds) > KINDS_SHOWN else "")
    if not names:
        raise UsageError(
            f"There are no image files in {root / subfolder}{f', only {listed}' if kinds else ''}."
        )
    if kinds:
        note(f"Left out, since their suffix is no image's: {listed}.")
    labels = [name.partition("/")[0] if "/" in name else None for name in names]
    return file_split(root, [f"{subfolder}/{name}" if subfolder else name for name in names], labels)


def read_folder(root: Path, labeled: bool) -> Source:
    """Folder names mean splits and classes only in a source that is known to be labelled."""
    if not (labeled and (root / "train").is_dir()):
        return Source(class_folders(root))
    others = {path.name for path in root.iterdir() if path.is_dir() and path.name[0] != "."} - {"train"}
    if not others <= set(TEST_SPLITS):  # Then `train` is a class, as in CIFAR-100.
        return Source(class_folders(root))
    tests = [class_folders(root, name) for name in TEST_SPLITS if name in others]
    return Source(class_folders(root, "train"), next((test for test in tests if any(test.labels)), None))


def is_tiny_imagenet(root: Path) -> bool:
    return (root / "wnids.txt").is_file() and (root / "val/val_annotations.txt").is_file()


def read_tiny_imagenet(root: Path) -> Source:
    """Its `test` folder has no labels, so `val` is the test set."""
    annotations = root / "val/val_annotations.txt"
    rows = [line.split() for line in annotations.read_text().splitlines() if line.strip()]
    if any(len(row) < 2 for row in rows):
        raise UsageError(f"Each line of {annotations} must start with a file name and a class.")
    test = file_split(root, [f"val/images/{row[0]}" for row in rows], [row[1] for row in rows])
    return Source(class_folders(root, "train"), test)
