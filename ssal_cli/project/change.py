"""What all events have in common."""

from datetime import UTC, datetime

from pydantic import BaseModel, ConfigDict, Field, JsonValue

FORMAT = 2

Labels = list[tuple[int, str]]
"""Pairs of an image's id and a class's name. An image occurs once, though the form has room for more."""
SettingValues = dict[str, JsonValue]


class Record(BaseModel):
    model_config = ConfigDict(defer_build=True)


class Change(Record):
    event: str
    time: str = Field(default_factory=lambda: datetime.now(UTC).isoformat(timespec="seconds"))


class Edit(Change):
    """A change to answers or classes, which can be undone."""

    action: str | None = None
    """The page's id for the request, so that one which arrives twice counts once."""
    undoes: int | None = None
    """The number, from 0, of the event that this one takes back."""
