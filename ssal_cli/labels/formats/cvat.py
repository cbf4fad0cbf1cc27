"""'CVAT for images 1.1': a tag on each image, with the class as its label or in an attribute."""

import zipfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from ssal_cli.common.errors import UsageError
from ssal_cli.common.progress import note, warn
from ssal_cli.labels.answer import SENT_NAME, Answer
from ssal_cli.sources.columns import column_name, label_column, several_label_columns
from ssal_cli.sources.tables import MAX_TABLE_BYTES

ADVICE = "From CVAT, export as 'CVAT for images 1.1', with a tag that a person has set on each image."
CHECKED = "checked"
"""The box that a person ticks to agree with a suggested tag."""
UNSET = ("", "__undefined__")


def read(path: Path) -> Iterator[Answer]:
    try:
        root = ElementTree.fromstring(_xml_in(path).lstrip())
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise UsageError(f"{path} does not hold valid XML: {error}.") from None
    # An image's `id` is a frame number.
    tags = [(image.get("name", ""), tag) for image in root.findall("image") for tag in image.findall("tag")]
    attribute = _class_attribute([tag for name, tag in tags if not _is_suggested(name, tag)], path)
    for name, tag in tags:
        label = _attributes(tag).get(attribute, tag.get("label", ""))
        if label not in UNSET:
            yield Answer(f"image {name}", label, path=name, suggested=_is_suggested(name, tag))


def _attributes(tag: Element) -> dict[str | None, str]:
    return {each.get("name", ""): (each.text or "").strip() for each in tag.findall("attribute")}


def _is_suggested(name: str, tag: Element) -> bool:
    """CVAT may mark uploaded tags `file`. On an image that ssal sent, those are ssal's suggestions."""
    source = tag.get("source", "").strip().lower()
    by_machine = source == "auto" or (source == "file" and bool(SENT_NAME.search(name)))
    return by_machine and _attributes(tag).get(CHECKED, "").lower() != "true"


def _class_attribute(tags: list[Element], path: Path) -> str | None:
    """An attribute holds the class if its name says so, or if it is all that tells the tags apart."""
    values: dict[str, set[str]] = defaultdict(set)
    for tag in tags:
        for name, value in _attributes(tag).items():
            if name and value not in UNSET and value.lower() not in ("true", "false"):
                values[name].add(value)
    titles = {column_name(name): name for name in values}
    varying = [name for name in values if len(values[name]) > 1]
    with_attributes = {tag.get("label") for tag in tags if values.keys() & _attributes(tag).keys()}
    named = label_column(titles, path)
    if named and (len(with_attributes) == 1 or titles[named] in varying):
        attribute = titles[named]
    elif len({tag.get("label") for tag in tags}) == 1 and varying:
        if len(varying) > 1:
            raise several_label_columns(varying, path)
        attribute = varying[0]
    else:
        if values:
            warn(f"The classes are the tags' labels. Their attributes are not read: {', '.join(values)}.")
        return None
    note(f"The classes are read from the tags' attribute {attribute!r}.")
    return attribute


def _xml_in(path: Path) -> bytes:
    """Bytes, since XML declares its own encoding."""
    try:
        if path.suffix.lower() != ".zip":
            _require_small(path.stat().st_size, path)
            return path.read_bytes()
        with zipfile.ZipFile(path) as archive:
            found = [
                each for each in archive.infolist() if PurePosixPath(each.filename).name == "annotations.xml"
            ]
            if len(found) != 1:
                raise UsageError(f"{path} needs one annotations.xml. Unpack class folders first. {ADVICE}")
            _require_small(found[0].file_size, path)
            return archive.read(found[0])
    except UsageError:
        raise
    except Exception as error:  # Each compression method has errors of its own.
        raise UsageError(f"Cannot read {path}: {error}") from None


def _require_small(size: int, path: Path) -> None:
    if size > MAX_TABLE_BYTES:
        raise UsageError(f"The XML in {path} is over the limit of {MAX_TABLE_BYTES >> 30} GiB.")
