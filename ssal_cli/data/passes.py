"""Passing many images through a network without gradient."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from ssal_cli.common.progress import track
from ssal_cli.compute.devices import upload
from ssal_cli.data.images import Images

PIXELS_PER_PASS = {"cpu": 24 * 112**2, "cuda": 512 * 224**2}
"""For each core of a CPU, whose cache the activations should fit; and enough to fill a GPU."""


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
