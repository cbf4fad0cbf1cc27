"""Features of images that are in memory and belong to no project."""

import numpy as np
import torch
from torch import Tensor

from ssal_cli.common.errors import UsageError
from ssal_cli.compute.devices import upload
from ssal_cli.data.passes import pass_size, shrink
from ssal_cli.encoders.base import Encoder
from ssal_cli.encoders.runner import CPU


def embed_pixels(
    encoder: Encoder,
    pixels: np.ndarray,
    device: torch.device = CPU,
    precision: str = "auto",
    exact: bool = False,
) -> Tensor:
    """Float32 features of N x 3 x side x side bytes, on the host. Nothing of the images is cached.

    The other arguments are those of `Encoder.embedding`. Later calls with the same encoder load nothing.
    """
    if pixels.dtype != np.uint8 or pixels.ndim != 4 or pixels.shape[1:3] != (3, pixels.shape[3]):
        raise UsageError(f"Images must be N x 3 x side x side uint8, not {pixels.shape} {pixels.dtype}.")
    size = encoder.spec.size
    features, batch = torch.empty(len(pixels), encoder.width), pass_size(size, device)
    with encoder.embedding(device, precision, exact) as embed:
        for start in range(0, len(pixels), batch):
            rows = slice(start, start + batch)
            features[rows] = embed(shrink(upload(pixels[rows], device), size))
    return features
