"""Fitting a position table to a small image size. `positions.py` says why."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from ssal_cli.common.progress import track
from ssal_cli.compute.devices import autocast, pick_precision
from ssal_cli.encoders.module import EncoderModule
from ssal_cli.encoders.positions import resampled
from ssal_cli.encoders.shapes import draw_shapes

IMAGES, STEPS, BATCH, RATE, WARMUP = 320, 120, 16, 8e-4, 5
MARGIN = 0.11
"""The fit starts from the published table without this border, which is nearer its goal than the whole."""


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
    return torch.from_numpy(resampled(table.detach().numpy(), prefix, body.patch_embed.grid_size[0], MARGIN))
