"""The contract of a feature store, and the store of features that came ready-made."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property

import numpy as np
import torch
from torch import Tensor


class Features(ABC):
    """Frozen features of a list of images, which `rows` index.

    They come as float32 on the host, and the caller may change them in place. One thread may `fill` while
    others read. Under torchrun, `plain` and `strong` divide the work, so every rank must call them.
    """

    augmented: bool
    """Whether strong views exist. Ready-made features have none."""

    @abstractmethod
    def available(self, rows: np.ndarray) -> np.ndarray:
        """For each row, whether `get` has it without computing."""

    @abstractmethod
    def get(self, rows: np.ndarray) -> Tensor:
        """The rows' features. Those that are missing are computed and kept."""

    @abstractmethod
    def fill(self, rows: np.ndarray) -> None:
        """Make the rows available, in their order, with one batch in memory. A kill loses only that batch."""

    @abstractmethod
    def plain(self) -> Tensor:
        """The features of every image."""

    @abstractmethod
    def strong(self, rows: np.ndarray, view: int) -> Tensor:
        """The features of one strongly augmented view of each row, the same on every call."""


class ReadyFeatures(Features):
    augmented = False

    def __init__(self, read: Callable[[], np.ndarray]) -> None:
        """`read` gives a new float32 array of all rows."""
        self._read = read

    def available(self, rows: np.ndarray) -> np.ndarray:
        return np.ones(len(rows), bool)

    def get(self, rows: np.ndarray) -> Tensor:
        return torch.from_numpy(self._kept[rows])

    def fill(self, rows: np.ndarray) -> None:
        """Nothing is ever missing."""

    def plain(self) -> Tensor:
        return torch.from_numpy(self._read())

    def strong(self, rows: np.ndarray, view: int) -> Tensor:
        return self.plain()[rows]

    @cached_property
    def _kept(self) -> np.ndarray:
        """Only `get` keeps a copy: training on `plain` must not hold a large pool twice."""
        return self._read()
