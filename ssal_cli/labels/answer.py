"""One answer, as it stands in a file or a call, before it is matched to an image and a class."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, auto
from numbers import Integral

from ssal_cli.common.errors import UsageError

SENT_NAME = re.compile(r"ssal-(\d{1,18})-([0-9a-f]{8})[^/]*$")


def sent_name(image: int, digest: int) -> str:
    """Survives other tools' renaming, and tells this image from another project's with the same id."""
    return f"ssal-{image:06}-{digest % 2**32:08x}.jpg"


class Entry(Enum):
    """How a class name got into an answer, which says how far its spelling can be trusted."""

    PICKED = auto()
    """From a list of classes, in which different names are different classes."""
    TYPED = auto()
    CELL = auto()
    """Typed into a table, which a spreadsheet may have saved."""


@dataclass(frozen=True, slots=True)
class Answer:
    place: str
    """Where in the file it stands."""
    label: str | None
    """None for an image that was skipped."""
    id: str = ""
    """Certainly ssal's id."""
    path: str = ""
    key: str = ""
    """From a column such as `id`, which may hold ssal's id, a file's name or another tool's number."""
    digest: int | None = None
    """Of the image itself, where the answer is a file in a class folder."""
    entry: Entry = Entry.PICKED
    suggested: bool = False
    """Made by a machine, and so no answer."""
    may_be_header: bool = False


def answers_in(labels: Mapping[int, str | int] | Mapping[str, str | int]) -> list[Answer]:
    """The answers of a dict whose keys are ssal's ids, or paths."""
    answers = []
    for image, label in labels.items():
        if not isinstance(label, str | Integral):
            raise UsageError(f"The class of image {image!r} must be text or a whole number, not {label!r}.")
        if isinstance(image, Integral) and not isinstance(image, bool):
            answers.append(Answer(f"id {image}", str(label), id=str(image), entry=Entry.TYPED))
        else:
            answers.append(Answer(f"key {image!r}", str(label), key=str(image), entry=Entry.TYPED))
    return answers
