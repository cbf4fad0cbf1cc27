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
    archive: str | None = None
    """The project's own copy of them, if they came from memory."""
    count: int
    unreadable: dict[str, str]
    by_pixels: bool = True
    """False in a migrated project until its images have been decoded. Till then their bytes identify them."""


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
    waiting: int = 0


class ImagesChanged(Change):
    """Images came, went, came back or moved."""

    event: Literal["images"] = "images"
    source: str | None = None
    parts: list[Part] | None = None
    """All of them, where any has changed."""
    newest: Part | None = None
    absorbed: int = 0
    """How many of the last parts `newest` holds too, and so replaces."""
    side: int | None = None
    white: float | None = None
    waiting: int | None = None
    held_folders: list[str] | None = None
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
    """The value that stands for white in images of over 8 bits; 0 while there are none."""
    parts: list[Part] = field(default_factory=list)
    former_parts: list[Part] = field(default_factory=list)
    """As they were before their last change. Their files are kept for commands that are still running."""
    waiting: int = 0
    """How many of the source's files are listed and have not been read yet."""
    held_folders: list[str] = field(default_factory=list)
    held: set[int] = field(default_factory=set)
    """Images of the held-out folders, and copies of them. They are no part of the pool."""

    @property
    def has_images(self) -> bool:
        return self.side is not None

    def _take_first_images(self, event: Created) -> None:
        self.source, self.side, self.white, self.parts = event.source, event.side, event.white, event.parts
        self.held_folders, self.held = event.held_folders, set(event.held)
        self.waiting = event.waiting

    def _take_more_images(self, event: ImagesChanged) -> None:
        if event.parts:
            self.former_parts, self.parts = self.parts, event.parts
        if event.newest:
            kept = self.parts[: len(self.parts) - event.absorbed]
            self.former_parts, self.parts = self.parts, [*kept, event.newest]
        self.source, self.side = event.source or self.source, event.side or self.side
        self.held_folders = event.held_folders or self.held_folders
        if event.white is not None:
            self.white = event.white
        if event.waiting is not None:
            self.waiting = event.waiting
        self.held.update(event.held)
