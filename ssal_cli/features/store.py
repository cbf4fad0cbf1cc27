"""What a frozen backbone makes of each image, computed once for all projects."""

import hashlib
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from ssal_cli.common.cache import ArrayCache, cache_folder
from ssal_cli.common.errors import SsalError
from ssal_cli.common.launch import launch
from ssal_cli.compute import ranks
from ssal_cli.compute.frozen import frozen
from ssal_cli.data.augment import Augment
from ssal_cli.data.images import Images
from ssal_cli.data.passes import views_of
from ssal_cli.encoders.backbones import Backbone
from ssal_cli.encoders.module import EncoderModule


class Features(Protocol):
    """Frozen features of a list of images, as float32 on the host. The caller may change them in place."""

    augmented: bool
    """Whether strong views exist. Ready-made features have none."""

    def plain(self) -> Tensor: ...

    def strong(self, rows: np.ndarray, view: int) -> Tensor: ...


class ReadyFeatures:
    augmented = False

    def __init__(self, read: Callable[[], np.ndarray]) -> None:
        self._read = read

    def plain(self) -> Tensor:
        return torch.from_numpy(self._read())

    def strong(self, rows: np.ndarray, view: int) -> Tensor:
        return self.plain()[rows]


class CachedFeatures:
    augmented = True

    def __init__(
        self,
        images: Images,
        backbone: Backbone,
        augment: Augment,
        device: torch.device,
        precision: torch.dtype,
    ) -> None:
        self.images, self.backbone, self.augment = images, backbone, augment
        self.device, self.precision = device, precision
        self._folder = f"features/{backbone.key}-{images.name}"

    def plain(self) -> Tensor:
        return self._fetch("plain", np.arange(len(self.images)), "Embedding images")

    def strong(self, rows: np.ndarray, view: int) -> Tensor:
        policy = hashlib.sha256(self.augment.config.model_dump_json().encode()).hexdigest()[:8]
        return self._fetch(f"strong-{policy}-{view}", rows, f"Embedding strong view {view + 1}")

    @cached_property
    def _encoder(self) -> EncoderModule:
        encoder = self.backbone.load(device=self.device).to(self.device)
        encoder.body.to(self.precision)
        return encoder

    @cached_property
    def _width(self) -> int:
        """From the name of a cached file where there is one, which spares loading the backbone."""
        cached = next((cache_folder() / self._folder).glob("plain.*.bin"), None)
        return int(cached.suffixes[0][1:]) if cached else self._encoder.width

    def _fetch(self, view: str, rows: np.ndarray, description: str) -> Tensor:
        cache = ArrayCache(f"{self._folder}/{view}.{self._width}.bin", (self._width,), np.float16)
        own = self._embed(cache, view, rows[ranks.share(len(rows))], description)
        whole = ranks.gather(own, len(rows))
        if ranks.count() > 1 and launch().local_rank == 0:
            # A machine with a cache of its own keeps the others' shares too, for the commands that follow.
            cache.fetch(self.images.digests[rows], lambda missing: iter([whole.numpy()[missing]]))
        return whole

    def _embed(self, cache: ArrayCache, view: str, rows: np.ndarray, description: str) -> Tensor:
        def compute(missing: np.ndarray) -> Iterator[np.ndarray]:
            batches = views_of(self.images, rows[missing], self.backbone.size, self.device, description)
            with frozen(self._encoder) as encode:
                for chosen, pixels in batches:
                    if view != "plain":
                        pixels = self.augment.strong(pixels, self.images.draws(chosen, view))
                    features = encode(pixels).half().cpu().numpy()
                    if not np.isfinite(features).all():
                        raise SsalError(
                            f"{self.backbone.name} gives features that are not finite in 16 bits."
                        )
                    yield features

        out = np.empty((len(rows), self._width), np.float32)
        return torch.from_numpy(cache.fetch(self.images.digests[rows], compute, out))
