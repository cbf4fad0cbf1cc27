"""Passing many images through a network without gradient."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from ssal_cli.common.progress import track
from ssal_cli.compute.devices import upload
from ssal_cli.compute.memory import free_bytes
from ssal_cli.data.images import Images

PIXELS_PER_CORE = 24 * 112**2
"""So that the activations fit a CPU's cache."""
PIXELS_PER_GPU = 512 * 224**2
"""Enough to keep the largest busy."""
BYTES_PER_PIXEL = 600
"""Of a GPU's free memory: about twice what ViT-L takes in float32. Passes that need more are halved."""
MOST_IMAGES = 4096


def shrink(images: Tensor, size: int) -> Tensor:
    """Bytes at the size at which they are augmented: the stored one, or the network's if that is smaller."""
    if images.shape[-1] <= size:
        return images
    small = F.interpolate(images.float(), (size, size), mode="bicubic", antialias=True)
    return small.round_().clamp_(0, 255).to(torch.uint8)


def pass_size(image_size: int, device: torch.device) -> int:
    """How many images to embed at a time, given the memory that is free now."""
    free = free_bytes(device)
    if free is None:
        pixels = PIXELS_PER_CORE * torch.get_num_threads()
    else:
        pixels = min(PIXELS_PER_GPU, free // BYTES_PER_PIXEL)
    return max(1, min(MOST_IMAGES, pixels // image_size**2))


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
