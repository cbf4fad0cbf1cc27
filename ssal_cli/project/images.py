"""Which images a project has: the events that change it, and what they add up to."""

from dataclasses import dataclass, field
from typing import Literal

from ssal_cli.project.change import FORMAT, Change, Labels, Record


class Part(Record):
    """Images that came in together, from one split of one source."""

    file: str
    role: Literal["pool", "test"]
    source: str
    split: str
    """Which of the source's two splits, `pool` or `test`."""
    root: str | None
    """The folder that their paths are relative to, if they are files."""
    count: int
    unreadable: dict[str, str]


class Created(Change):
    event: Literal["init"] = "init"
    format: int = FORMAT
    source: str
    simulation: bool
    seed: int
    side: int | None
    white: float
    parts: list[Part]
    classes: list[str]
    labels: Labels
    held_folders: list[str] = []
    held: list[int] = []


class ImagesChanged(Change):
    """Images came, went, came back or moved."""

    event: Literal["images"] = "images"
    source: str | None = None
    parts: list[Part] | None = None
    gone: list[int] = []
    back: list[int] = []
    held: list[int] = []


@dataclass
class ImageState:
    """The part of a project's state that says where its images are and how they are decoded."""

    source: str = ""
    side: int | None = None
    """The longest side among the source's images; none for ready-made features."""
    white: float = 0
    parts: list[Part] = field(default_factory=list)
    held_folders: list[str] = field(default_factory=list)
    held: set[int] = field(default_factory=set)
    """Images of the held-out folders, and copies of them. They are no part of the pool."""

    @property
    def has_images(self) -> bool:
        return self.side is not None

    def _take_first_images(self, event: Created) -> None:
        self.source, self.side, self.white, self.parts = event.source, event.side, event.white, event.parts
        self.held_folders, self.held = event.held_folders, set(event.held)

    def _take_more_images(self, event: ImagesChanged) -> None:
        self.source, self.parts = event.source or self.source, event.parts or self.parts
        self.held.update(event.held)
