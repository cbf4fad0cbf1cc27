"""A tiny job that an accelerator must do as the CPU does, before it is given real work."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

TOLERANCE = {torch.float32: 0.005, torch.float16: 0.02, torch.bfloat16: 0.1}
"""Of the error's length, relative to the result's. Rounding stays below a fifth of it, TF32's too."""


def fault_of(device: torch.device, precision: torch.dtype) -> str | None:
    """What the device gets wrong in float32 or in `precision`. One without kernels raises an error."""
    expected = _job(torch.device("cpu"), torch.float32)
    for dtype in dict.fromkeys([torch.float32, precision]):
        for name, result in _job(device, dtype).items():
            error = float((result - expected[name]).norm() / expected[name].norm())
            if not error <= TOLERANCE[dtype]:  # NaN fails too.
                kind = str(dtype).removeprefix("torch.")
                return f"in {kind}, its {name} differ from the CPU's by {error:.1%}"
    return None


def _job(device: torch.device, dtype: torch.dtype) -> dict[str, Tensor]:
    """Images are resized and warped, and go through a transformer's layer and back."""
    rng = np.random.default_rng(0)

    def drawn(*shape: int) -> Tensor:
        return torch.from_numpy(rng.standard_normal(shape, np.float32)).to(device)

    with torch.inference_mode(False), torch.enable_grad():
        images = F.interpolate(drawn(2, 3, 24, 24), (16, 16), mode="bicubic", antialias=True)
        mirror = torch.tensor([[[-1.0, 0, 0], [0, 1, 0]]] * 2, device=device)
        grid = F.affine_grid(mirror, list(images.shape), align_corners=False)
        images = F.grid_sample(images, grid, mode="nearest", align_corners=False)

        kernels, weight = drawn(64, 3, 4, 4).requires_grad_(), drawn(64, 64) / 8
        tokens = F.conv2d(images.to(dtype), kernels.to(dtype), stride=4).flatten(2).mT
        tokens = F.layer_norm(tokens, (64,))[:, None].contiguous()
        tokens = F.scaled_dot_product_attention(tokens, tokens, tokens)
        features = F.gelu(F.linear(tokens, weight.to(dtype))).float()
        (gradients,) = torch.autograd.grad(features.square().mean(), kernels)
    results = {"resized images": images, "features": features, "gradients": gradients}
    return {name: result.detach().cpu() for name, result in results.items()}
