"""What a frozen encoder makes of each image, computed once for all projects."""

import hashlib
import threading
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from ssal_cli.common.cache import ArrayCache
from ssal_cli.common.errors import SsalError
from ssal_cli.common.launch import launch
from ssal_cli.common.progress import track
from ssal_cli.compute import ranks
from ssal_cli.compute.devices import upload
from ssal_cli.data.augment import Augment
from ssal_cli.data.images import Images
from ssal_cli.data.passes import pass_size, shrink
from ssal_cli.encoders.base import Encoder
from ssal_cli.features.store import Features

PLAIN, EMBEDDING = "plain", "Embedding images"


class CachedFeatures(Features):
    """The encoder is loaded only when a feature is missing. `precision` is the setting of that name."""

    augmented = True

    def __init__(
        self,
        images: Images,
        encoder: Encoder,
        augment: Augment,
        device: torch.device,
        precision: str = "auto",
    ) -> None:
        self.images, self.encoder, self.augment = images, encoder, augment
        self.device, self.precision = device, precision
        self._caches = threading.local()

    def available(self, rows: np.ndarray) -> np.ndarray:
        return np.isin(self.images.keys[rows], self._cache(PLAIN).keys())

    def get(self, rows: np.ndarray) -> Tensor:
        return self._fetch(PLAIN, rows, EMBEDDING)

    def fill(self, rows: np.ndarray) -> None:
        missing = rows[~self.available(rows)]
        # Copies of an image share one record.
        _, first = np.unique(self.images.keys[missing], return_index=True)
        if len(first):
            for chosen, features in self._embed(PLAIN, missing[np.sort(first)], EMBEDDING):
                self._cache(PLAIN).append(self.images.keys[chosen], features)

    def plain(self) -> Tensor:
        return self._fetch_divided(PLAIN, np.arange(len(self.images)), EMBEDDING)

    def strong(self, rows: np.ndarray, view: int) -> Tensor:
        policy = hashlib.sha256(self.augment.config.model_dump_json().encode()).hexdigest()[:8]
        return self._fetch_divided(f"strong-{policy}-{view}", rows, f"Embedding strong view {view + 1}")

    def _cache(self, view: str) -> ArrayCache:
        """Each thread has its own index of the file, so none waits for another."""
        if not hasattr(self._caches, view):
            width = self.encoder.width
            name = f"features/{self.encoder.key}-{self.images.name}/{view}.{width}.bin"
            setattr(self._caches, view, ArrayCache(name, (width,), np.float16))
        return getattr(self._caches, view)

    def _fetch_divided(self, view: str, rows: np.ndarray, description: str) -> Tensor:
        own = self._fetch(view, rows[ranks.share(len(rows))], description)
        whole = ranks.gather(own, len(rows))
        if ranks.count() > 1 and launch().local_rank == 0:
            # A machine with a cache of its own keeps the others' shares too, for the commands that follow.
            self._cache(view).fetch(self.images.keys[rows], lambda missing: iter([whole.numpy()[missing]]))
        return whole

    def _fetch(self, view: str, rows: np.ndarray, description: str) -> Tensor:
        def compute(missing: np.ndarray) -> Iterator[np.ndarray]:
            return (features for _, features in self._embed(view, rows[missing], description))

        out = np.empty((len(rows), self.encoder.width), np.float32)
        return torch.from_numpy(self._cache(view).fetch(self.images.keys[rows], compute, out))

    def _embed(
        self, view: str, rows: np.ndarray, description: str
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Batches of rows with their features, as they are stored."""
        spec = self.encoder.spec
        with (
            self.encoder.embedding(self.device, self.precision) as embed,
            track(description, len(rows)) as advance,
        ):
            for chosen, stored in self.images.batches(rows, pass_size(spec.size, self.device)):
                pixels = shrink(upload(stored, self.device), spec.size)
                if view != PLAIN:
                    pixels = self.augment.strong(pixels, self.images.draws(chosen, view))
                features = embed(pixels).half().numpy()
                if not np.isfinite(features).all():
                    raise SsalError(f"{spec.name} gives features that are not finite in 16 bits.")
                yield chosen, features
                advance(len(chosen))
