"""A vision transformer's position table for images smaller than it was trained on. Our own design.

Resampling the table to a coarse grid gives vectors that the network has never seen, which costs several
points. So the small table is fitted until the network gives the features that it gives at full size.
The images for this are drawn, so the result depends on no user's data and serves every project.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from ssal_cli.common.cache import remembered_array
from ssal_cli.common.progress import track
from ssal_cli.compute.devices import autocast, pick_precision
from ssal_cli.encoders.module import EncoderModule
from ssal_cli.encoders.shapes import draw_shapes

SHIPPED = Path(__file__).with_name("fitted")
"""Tables of the default encoders, named by key. `scripts/fit_positions.py` makes them."""
IMAGES, STEPS, BATCH, RATE, WARMUP = 320, 120, 16, 8e-4, 5
MARGIN = 0.11
"""The fit starts from the published table without this border, which is nearer its goal than the whole."""


def stored_table(key: str, fit: Callable[[], np.ndarray]) -> np.ndarray:
    """The table that comes with ssal for these very weights, or else one that is fitted once and cached."""
    shipped = SHIPPED / f"{key}.npy"
    return np.load(shipped) if shipped.is_file() else remembered_array(f"positions/{key}.npz", fit)


def resampled(table: Tensor, prefix: int, side: int, margin: float = 0) -> Tensor:
    """For a grid of this side, as timm resamples it. The first `prefix` tokens have no place in the grid."""
    before = round((table.shape[1] - prefix) ** 0.5)
    kept = slice(round(margin * before), before - round(margin * before))
    grid = table[:, prefix:].mT.unflatten(2, (before, before))[..., kept, kept]
    grid = F.interpolate(grid, (side, side), mode="bicubic", antialias=True)
    return torch.cat([table[:, :prefix], grid.flatten(2).mT], 1)


def fit_positions(
    small: EncoderModule, full: EncoderModule, published: Tensor, device: torch.device
) -> Tensor:
    """`small` and `full` are one network at two sizes. Both are used up."""
    rng, precision = np.random.default_rng(0), pick_precision(device)
    if precision == torch.float16:  # Its gradients would need scaling.
        precision = torch.float32
    images = torch.stack([draw_shapes(small.size, rng) for _ in range(IMAGES)]).to(device)
    table = small.to(device).requires_grad_(False).body.get_parameter("pos_embed")
    with track("Fitting the backbone to this image size, once", IMAGES // BATCH + STEPS) as advance:
        full.to(device).body.to(precision)
        with torch.no_grad():
            table.copy_(_without_border(published, small.body))
            wanted = torch.empty(IMAGES, small.width, device=device)
            for batch, features in zip(images.split(BATCH), wanted.split(BATCH), strict=True):
                features.copy_(full(batch))
                advance()
        centre, optimizer = wanted.mean(0), torch.optim.Adam([table.requires_grad_()])
        for step in range(STEPS):
            rows = rng.permutation(IMAGES)[:BATCH]
            with torch.enable_grad():
                with autocast(device, precision):
                    features = small(images[rows])
                loss = -F.cosine_similarity(features - centre, wanted[rows] - centre).mean()
                (table.grad,) = torch.autograd.grad(loss, table)
            optimizer.param_groups[0]["lr"] = RATE * min(1, (step + 1) / WARMUP) * (1 - step / STEPS)
            optimizer.step()
            advance()
    return table.detach().cpu()


def _without_border(table: Tensor, body: Any) -> Tensor:
    prefix = body.pos_embed.shape[1] - body.patch_embed.num_patches
    return resampled(table, prefix, body.patch_embed.grid_size[0], MARGIN)
