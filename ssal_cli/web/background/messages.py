"""What the server and its background processes tell each other. Reading it needs no torch."""

import time
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ssal_cli.project.change import SettingValues
from ssal_cli.project.classes import ClassId
from ssal_cli.workspace.goal import PoolAccuracy


class Embedded(NamedTuple):
    """The cache has enough new features under these settings to learn from."""

    overrides: SettingValues


class Predicted(NamedTuple):
    """A class's share of the images without an answer."""

    images: int
    confidence: float
    """Their mean."""


@dataclass(frozen=True)
class Outlook:
    """What the live model says of the images that are embedded so far. The arrays have a row for each."""

    events: int
    """How many of the project's events it has seen."""
    ids: np.ndarray
    guesses: np.ndarray
    """The ids of the likeliest few classes, best first. There is no column before there is a model."""
    chances: np.ndarray
    """That each of those is right."""
    novelty: np.ndarray
    picks: list[int]
    """The images that are most worth an answer, best first."""
    doubted: dict[int, ClassId] = field(default_factory=dict)
    """Labelled images with the class that the model prefers, the most doubtful first."""
    by_class: dict[ClassId, Predicted] = field(default_factory=dict)
    number: int = field(default_factory=time.time_ns)
    """Different for each."""
    encoder: str = ""
    uses_names: bool = False
    names_bytes: int | None = None
    """What has to be downloaded before class names and search by text work."""

    @property
    def has_model(self) -> bool:
        return self.guesses.shape[1] > 0

    def rows_of(self, ids: list[int] | np.ndarray) -> np.ndarray:
        """-1 for an image that it has not seen."""
        rows = np.searchsorted(self.ids, ids).clip(max=len(self.ids) - 1)
        return np.where(self.ids[rows] == ids, rows, -1)


class Standing(NamedTuple):
    """None without a goal."""

    accuracy: PoolAccuracy | None


class Scores(NamedTuple):
    """Higher is more alike."""

    ids: np.ndarray
    scores: np.ndarray


class PoolMap(NamedTuple):
    """Some of the images, laid out so that similar ones lie together. Each stands for those nearest to it."""

    points: np.ndarray
    """Their ids."""
    places: np.ndarray
    """Their x and y, from 0 to 1."""
    ids: np.ndarray
    """All images."""
    nearest: np.ndarray
    """For each of those, the id of its point."""


class Question(NamedTuple):
    number: int
    name: str
    arguments: tuple[Any, ...]


class Reply(NamedTuple):
    number: int
    value: Any = None
    error: str | None = None


class Failure(NamedTuple):
    """A process's last word."""

    text: str
