"""The two things a network is fed: images, or the cached features of images."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator

import numpy as np
import torch
from pydantic import Field
from torch import Tensor
from torch.nn import functional as F

from ssal_cli.common.launch import launch
from ssal_cli.common.settings import Count, Rate, Settings
from ssal_cli.compute.devices import upload
from ssal_cli.compute.memory import free_bytes
from ssal_cli.data.augment import DRAWS, Augment
from ssal_cli.data.batch import View
from ssal_cli.data.images import Images
from ssal_cli.data.passes import shrink, views_of
from ssal_cli.features.store import Features
from ssal_cli.training.read_ahead import ReadAhead

FEATURE_BLOCK = 8192
HOST_BYTES = 2 << 30
"""Images that a CPU run keeps in memory. Larger pools are read from the cache a batch at a time."""
RESIDENT_SHARE = 1 / 8
"""Of a GPU's free memory. It is small because reading ahead costs less than dividing a step does."""

Share = np.ndarray | slice
ALL = slice(None)


class FeatureConfig(Settings):
    """Augmentation under `--tune head`, where dropout stands in for views that are not cached."""

    strong_views: Count = Field(1, description="Cached strong views of each pool image")
    strong_limit: Count | None = Field(None, description="Past this many images, the rest have dropout alone")
    strong_dropout: Rate = Field(0.1, description="On top of a cached strong view")
    weak_dropout: Rate = Field(0.3, description="Makes the second weak view")
    ready_dropout: Rate = Field(0.5, description="Makes the strong view of ready-made features")

    def strong_rows(self, pool_size: int) -> np.ndarray:
        """Those that have a cached strong view, spread evenly."""
        count = min(self.strong_limit or pool_size, pool_size)
        return np.arange(count) * pool_size // count


class Feed(ABC):
    device: torch.device
    size: int
    """Images in the pool."""

    @abstractmethod
    def load(self, views: Iterable[View]) -> None:
        """Do the slow work for these views now, rather than in the first step."""

    def expect(self, batches: Iterable[np.ndarray]) -> None:  # noqa: B027  Most feeds have nothing to read.
        """These lists of rows will be asked for next."""

    @abstractmethod
    def view(
        self, view: View, rows: np.ndarray, visits: np.ndarray, rng: np.random.Generator, share: Share = ALL
    ) -> Tensor:
        """Augmented inputs. `visits` says how often each row was drawn before.

        Only the places in `share` are returned, each augmented as it would be in the whole batch.
        """

    @abstractmethod
    def plain(self, rows: np.ndarray, description: str) -> Iterator[Tensor]:
        """Inputs without augmentation, in batches."""


class ImageFeed(Feed):
    """Images that are augmented on the device. They stay there if they fit, and are read ahead if not."""

    def __init__(self, images: Images, image_size: int, augment: Augment, device: torch.device) -> None:
        self.images, self.image_size, self.augment = images, image_size, augment
        self.device, self.size = device, len(images)
        self._resident: Tensor | None = None
        self._reader = ReadAhead(images.pixels, device)

    def load(self, views: Iterable[View]) -> None:
        """Keep the pool on the device, as bytes, if it fits."""
        side = min(self.images.side, self.image_size)
        free = free_bytes(self.device)
        room = HOST_BYTES if free is None else RESIDENT_SHARE * free
        if self._resident is None and self.size * 3 * side**2 <= room:
            resident = torch.empty(self.size, 3, side, side, dtype=torch.uint8, device=self.device)
            # Ranks start at different rows, or all would decode the same images into an empty cache.
            order = np.roll(np.arange(self.size), self.size * launch().rank // launch().count)
            for rows, pixels in views_of(self.images, order, side, self.device, "Loading images"):
                resident.index_copy_(0, upload(rows, self.device), pixels)
            self._resident = resident

    def release(self) -> bool:
        """Read from the cache from now on. Returns whether that frees any memory."""
        was_resident, self._resident = self._resident is not None, None
        return was_resident

    def expect(self, batches: Iterable[np.ndarray]) -> None:
        if self._resident is None:
            self._reader.expect(batches)

    def view(
        self, view: View, rows: np.ndarray, visits: np.ndarray, rng: np.random.Generator, share: Share = ALL
    ) -> Tensor:
        pixels, draws = self._pixels(rows[share]), rng.random((len(rows), DRAWS))[share]
        return self.augment.strong(pixels, draws) if view.strong else self.augment.weak(pixels, draws).float()

    def plain(self, rows: np.ndarray, description: str) -> Iterator[Tensor]:
        for _, pixels in views_of(self.images, rows, self.image_size, self.device, description):
            yield pixels.float()

    def probe(self, rows: np.ndarray, rng: np.random.Generator, share: Share = ALL) -> tuple[Tensor, Tensor]:
        return self.augment.probe(self._pixels(rows[share]), rng.random((len(rows), DRAWS))[share])

    def _pixels(self, rows: np.ndarray) -> Tensor:
        if self._resident is None:
            return shrink(self._reader.take(rows), self.image_size)
        return self._resident.index_select(0, upload(rows, self.device))


class FeatureFeed(Feed):
    """Features centred on the pool's mean and scaled to unit length. Strong views load on first use."""

    def __init__(
        self,
        features: Features,
        config: FeatureConfig,
        device: torch.device,
        centre: Tensor | None = None,
        labeled_rows: np.ndarray | None = None,
        labeled_views: int = 1,
    ) -> None:
        self.features, self.config, self.device = features, config, device
        self._labeled_rows, self._labeled_views = labeled_rows, labeled_views
        plain = features.plain()
        self.centre = (plain.mean(0) if centre is None else centre).to(device)
        self.pool, self.size = self._standardize(plain), len(plain)
        self._strong: dict[bool, tuple[np.ndarray, Tensor]] = {}

    def load(self, views: Iterable[View]) -> None:
        for view in views:
            if not (view.strong and self.features.augmented) or view.labeled in self._strong:
                continue
            rows, count = np.arange(self.size), self.config.strong_views
            places = self.config.strong_rows(self.size)
            if view.labeled and self._labeled_rows is not None:
                rows, count = np.sort(self._labeled_rows), self._labeled_views
                places = np.arange(len(rows))
            cached = (self.pool[rows] if len(rows) < self.size else self.pool).half().repeat(count, 1, 1)
            for number in range(count):
                strong = self._standardize(self.features.strong(rows[places], number))
                cached[number, upload(places, self.device)] = strong.half()
            self._strong[view.labeled] = rows, cached

    def view(
        self, view: View, rows: np.ndarray, visits: np.ndarray, rng: np.random.Generator, share: Share = ALL
    ) -> Tensor:
        whole = self._whole_view(view, rows, visits, rng)
        return whole[share if isinstance(share, slice) else upload(share, self.device)]

    def _whole_view(
        self, view: View, rows: np.ndarray, visits: np.ndarray, rng: np.random.Generator
    ) -> Tensor:
        if view.strong and self.features.augmented:
            self.load([view])
            cached_rows, views = self._strong[view.labeled]
            # Successive visits take successive views, so a queue of T holds T different ones.
            number = (visits + 1 if view is View.STRONG2 else visits) % len(views)
            places = upload(number * len(cached_rows) + np.searchsorted(cached_rows, rows), self.device)
            return self._drop(
                views.flatten(0, 1).index_select(0, places).float(), self.config.strong_dropout, rng
            )
        rate = self.config.weak_dropout if view is View.WEAK2 else 0
        if view.strong:
            rate = self.config.ready_dropout
        return self._drop(self.pool.index_select(0, upload(rows, self.device)), rate, rng)

    def plain(self, rows: np.ndarray, description: str) -> Iterator[Tensor]:
        for start in range(0, len(rows), FEATURE_BLOCK):
            yield self.pool.index_select(0, upload(rows[start : start + FEATURE_BLOCK], self.device))

    def _drop(self, features: Tensor, rate: float, rng: np.random.Generator) -> Tensor:
        if not rate:
            return features
        # A random byte an entry is far cheaper than torch's dropout on a CPU.
        noise = rng.bit_generator.random_raw(-(-features.numel() // 8)).view(np.uint8)[: features.numel()]
        return F.normalize(features * (upload(noise, self.device).view_as(features) >= int(256 * rate)))

    def _standardize(self, features: Tensor) -> Tensor:
        """In place, since a million rows are gigabytes."""
        features = features.to(self.device).sub_(self.centre)
        return features.div_(features.norm(dim=1, keepdim=True).clamp_min(1e-12))
