"""Reading label files: CSV, Label Studio's exports, CVAT's XML and class folders."""

import json
import zipfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from ssal_cli.common.errors import UsageError
from ssal_cli.labels.names import class_of_folder
from ssal_cli.sources.decode import UnreadableImage, digest_of
from ssal_cli.sources.folders import class_folders
from ssal_cli.sources.tables import MAX_TABLE_BYTES, read_table, read_text

CVAT_UNTAGGED = "no_label"
CVAT_ADVICE = "From CVAT, export as 'CVAT for images 1.1', with a tag on each image."


@dataclass
class Answer:
    place: str
    """Where in the file it stands."""
    label: str | None
    """None for an image that was skipped."""
    id: str = ""
    path: str = ""
    digest: int | None = None
    """Of the image itself, where the answer is a file in a class folder."""


def read_answers(path: Path) -> list[Answer]:
    suffix = path.suffix.lower()
    if suffix in (".xlsx", ".xls", ".ods", ".numbers"):
        raise UsageError(f"{path} is a workbook. Save it as 'CSV UTF-8'.")
    reader = {".json": _from_json, ".xml": _from_cvat, ".zip": _from_cvat}.get(suffix, _from_table)
    answers = list(_from_folders(path) if path.is_dir() else reader(path))
    if not answers:
        advice = {_from_table: "Fill in its label column.", _from_cvat: CVAT_ADVICE}
        default = "From Label Studio, export as JSON after submitting a choice for each image."
        hint = "Put each image in a folder named after its class." if path.is_dir() else None
        raise UsageError(f"{path} holds no labels. {hint or advice.get(reader, default)}")
    return answers


def _from_folders(root: Path) -> Iterator[Answer]:
    split = class_folders(root)
    for name, folder in zip(split.names, split.labels, strict=True):
        if folder and folder != CVAT_UNTAGGED:
            try:
                yield Answer(name, class_of_folder(folder), path=name, digest=digest_of(split.read(name)))
            except UnreadableImage as reason:
                raise UsageError(f"Cannot read {root / name}: {reason}.") from None


def _from_table(path: Path) -> Iterator[Answer]:
    for line, cells in read_table(path, required=[("label",), ("id", "path", "ssalid")]):
        if cells.get("source") == "predicted" and "confidence" in cells:
            raise UsageError(
                f"{path}, line {line}: this label is the model's own guess. Remove the rows that nobody has "
                "checked, and then the source column."
            )
        # In Label Studio's CSV, `id` is its own task number.
        foreign = "annotationid" in cells or ("annotator" in cells and "leadtime" in cells)
        image = cells.get("ssalid") or ("" if foreign else cells.get("id", ""))
        several = foreign and cells["label"].startswith('{"choices"')
        for label in _choices(_parsed(cells["label"], path) if several else cells["label"]):
            yield Answer(f"line {line}", label, image, cells.get("path", ""))


def _parsed(text: str, path: Path) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path} does not hold valid JSON: {error}.") from None


def _choices(value: Any) -> list[str]:
    value = value["choices"] if isinstance(value, dict) else value
    values = [each for each in (value if isinstance(value, list) else [value]) if each not in (None, "")]
    if not all(type(each) in (str, int) for each in values):
        raise TypeError("a class must be text")
    return list(map(str, values))


def _from_json(path: Path) -> Iterator[Answer]:
    tasks = _parsed(read_text(path), path)
    if isinstance(tasks, dict) and "categories" in tasks:
        raise UsageError(f"{path} is in COCO format, which has no whole-image labels. {CVAT_ADVICE}")
    for number, task in enumerate(tasks if isinstance(tasks, list) else [tasks], 1):
        try:
            data, labels = (task["data"], _annotated(task)) if "data" in task else (task, _flat(task))
            image = data.get("ssal_id", "" if "image" in data or "data" in task else data.get("id", ""))
            name = data.get("image") or data.get("path") or ""
        except (AttributeError, KeyError, TypeError):
            raise UsageError(f"{path}, task {number}: not a task as Label Studio exports it.") from None
        yield from (Answer(f"task {number}", label, str(image), str(name)) for label in labels)


def _flat(task: Mapping[str, Any]) -> list[str | None]:
    return [*_choices(task.get("label", task.get("choice")))]


def _annotated(task: Mapping[str, Any]) -> list[str | None]:
    """Predictions and drafts are not answers."""
    labels: list[str | None] = []
    for annotation in task.get("annotations") or task.get("completions") or []:
        if annotation.get("was_cancelled") or annotation.get("skipped"):
            labels.append(None)
        else:
            results = [
                result["value"] for result in annotation["result"] if "choices" in result.get("value", {})
            ]
            labels += [label for value in results for label in _choices(value)]
    return labels


def _from_cvat(path: Path) -> Iterator[Answer]:
    try:
        root = ElementTree.fromstring(_unzipped(path) if path.suffix.lower() == ".zip" else read_text(path))
    except ElementTree.ParseError as error:
        raise UsageError(f"{path} does not hold valid XML: {error}.") from None
    for image in root.findall("image"):
        name = image.get("name", "")
        # Its `id` is a frame number.
        yield from (Answer(f"image {name}", tag.get("label", ""), path=name) for tag in image.findall("tag"))


def _unzipped(path: Path) -> bytes:
    try:
        with zipfile.ZipFile(path) as archive:
            if archive.getinfo("annotations.xml").file_size > MAX_TABLE_BYTES:
                raise UsageError(f"The XML in {path} is over the limit of {MAX_TABLE_BYTES >> 30} GiB.")
            return archive.read("annotations.xml")
    except KeyError:
        raise UsageError(
            f"{path} has no annotations.xml. Unpack class folders first. {CVAT_ADVICE}"
        ) from None
    except Exception as error:  # Each compression method has errors of its own.
        raise error if isinstance(error, UsageError) else UsageError(f"Cannot read {path}: {error}") from None
