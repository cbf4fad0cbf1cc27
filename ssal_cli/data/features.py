"""What a frozen backbone makes of each image, computed once for all projects."""

import hashlib
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Protocol

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from ssal_cli import ranks
from ssal_cli.cache import ArrayCache, cache_folder
from ssal_cli.data.augment import Augment
from ssal_cli.data.images import Images
from ssal_cli.errors import SsalError
from ssal_cli.hardware import upload
from ssal_cli.launch import launch
from ssal_cli.models.backbones import Backbone
from ssal_cli.models.encoder import Encoder
from ssal_cli.models.frozen import frozen
from ssal_cli.progress import track

PIXELS_PER_PASS = {"cpu": 24 * 112**2, "cuda": 512 * 224**2}
"""For each core of a CPU, whose cache the activations should fit; and enough to fill a GPU."""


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


def shrink(images: Tensor, size: int) -> Tensor:
    """Bytes at the size at which they are augmented: the stored one, or the network's if that is smaller."""
    if images.shape[-1] <= size:
        return images
    small = F.interpolate(images.float(), (size, size), mode="bicubic", antialias=True)
    return small.round_().clamp_(0, 255).to(torch.uint8)


def pass_size(image_size: int, device: torch.device) -> int:
    pixels = (
        PIXELS_PER_PASS["cuda"] if device.type == "cuda" else PIXELS_PER_PASS["cpu"] * torch.get_num_threads()
    )
    return max(1, min(4096, pixels // image_size**2))


def views_of(
    images: Images, rows: np.ndarray, size: int, device: torch.device, description: str
) -> Iterator[tuple[np.ndarray, Tensor]]:
    """The rows and their images on the device, in batches that suit a pass without gradient."""
    batch = pass_size(size, device)
    with track(description, len(rows)) as advance:
        for start in range(0, len(rows), batch):
            chosen = rows[start : start + batch]
            yield chosen, shrink(upload(images.pixels(chosen), device), size)
            advance(len(chosen))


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
    def _encoder(self) -> Encoder:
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
