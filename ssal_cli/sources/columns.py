"""Which columns of a table name the image and its class, under the titles that people and tools give them."""

import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import NamedTuple

from ssal_cli.common.errors import UsageError

# Each list is in order of preference.
PATHS = ("path", "filepath", "imagepath", "imgpath", "fullpath", "absolutepath", "relpath")
FOLDERS = ("relativepath", "folder", "subfolder", "foldername", "directory", "dir")
NAMES = (
    "filename",
    "file",
    "imagefilename",
    "imagefile",
    "imagename",
    "imgname",
    "fname",
    "image",
    "img",
    "photo",
    "picture",
)
LABELS = (
    ("label",),
    ("labels", "labelname", "class", "classname", "choice", "category", "categoryname", "species"),
    ("scientificname", "commonname", "classification", "target", "truelabel", "groundtruth", "diagnosis"),
    ("labelid", "classid", "categoryid"),
)
"""Titles of one group are equally likely, so two of them leave the choice open."""
EXTENSION = re.compile(r"(?<=[^/\\.])\.[a-z][a-z0-9]{1,3}$", re.IGNORECASE)


class PathColumns(NamedTuple):
    """The columns that a file's path is put together from. One that the table lacks is empty."""

    path: str = ""
    folder: str = ""
    name: str = ""


def column_name(title: str) -> str:
    """A title without letter case, spacing, or the marks of a comment, a caption or a required field."""
    return re.sub(r"[\s_\ufeff-]|^#|[:*]$", "", title.lower())


def path_columns(names: Collection[str]) -> PathColumns | None:
    path, folder, name = (
        next((each for each in kind if each in names), "") for kind in (PATHS, FOLDERS, NAMES)
    )
    if path or name:
        return PathColumns(path, folder, name)
    return PathColumns(path=folder) if folder == "relativepath" else None


def path_in(cells: Mapping[str, str], columns: PathColumns) -> str:
    """A row's file: its whole path where the row has one, or else its folder and its name."""
    path, folder, name = (cells.get(column, "").replace("\\", "/") for column in columns)
    if path and (EXTENSION.search(path) or not EXTENSION.search(name)):
        return path
    folder = (path or folder).rstrip("/")
    if not (folder and name) or "://" in folder or f"/{folder}/" in f"/{name}":
        return name
    return folder if f"/{folder}".endswith(f"/{name}") and EXTENSION.search(name) else f"{folder}/{name}"


def label_column(titles: Mapping[str, str], file: Path) -> str | None:
    """The column whose title says that it holds the class. `titles` maps column names to their titles."""
    for group in LABELS:
        found = [name for name in titles if name.partition("#")[0] in group]
        if len(found) > 1:
            raise several_label_columns([titles[name] for name in found], file)
        if found:
            return found[0]
    return None


def several_label_columns(titles: Collection[str], file: Path) -> UsageError:
    choices = " or ".join(map(repr, titles))
    return UsageError(f"In {file}, the class may be in {choices}. Rename the right one to 'label'.")
