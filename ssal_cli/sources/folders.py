"""Folders of image files: nested freely, sorted into classes, or in TinyImageNet's layout."""

import os
from pathlib import Path

from ssal_cli.common.errors import UsageError
from ssal_cli.common.progress import warn
from ssal_cli.sources.base import TEST_SPLITS, Source, Split, file_split

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".tif", ".tiff", ".webp", ".bmp")
OTHER_PHOTOS = (".heic", ".heif", ".avif", ".gif", ".jxl", ".dng", ".cr2", ".cr3", ".nef", ".arw", ".dcm")
PROJECT_MARKER = "journal.jsonl"


def find_images(root: Path) -> list[str]:
    """Sorted relative paths. Hidden entries and ssal's own projects are left out."""
    names: list[str] = []
    visited, others = set(), []
    for folder, subfolders, files in os.walk(root, onerror=_warn_unlisted, followlinks=True):
        real = os.path.realpath(folder)
        if real in visited or PROJECT_MARKER in files:
            subfolders.clear()
            continue
        visited.add(real)
        subfolders[:] = sorted(name for name in subfolders if not name.startswith((".", "__MACOSX")))
        prefix = "" if Path(folder) == root else f"{Path(folder).relative_to(root).as_posix()}/"
        visible = [prefix + name for name in files if not name.startswith(".")]
        names += [name for name in visible if name.lower().endswith(IMAGE_SUFFIXES)]
        others += [name for name in visible if name.lower().endswith(OTHER_PHOTOS)]
    if others:
        warn(f"{len(others):,} files such as {min(others)} are left out. Convert them to JPEG, PNG or TIFF.")
    return sorted(names)


def _warn_unlisted(error: OSError) -> None:
    warn(f"Skipped the folder {error.filename}: {error.strerror}.")


def class_folders(root: Path, subfolder: str = "") -> Split:
    """Each image is labelled with the top folder that it lies in."""
    names = find_images(root / subfolder)
    if not names:
        raise UsageError(f"There are no images ({', '.join(IMAGE_SUFFIXES)}) in {root / subfolder}.")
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
