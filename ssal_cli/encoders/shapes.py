"""Drawn images with the edges and textures of photos: the dead leaves model (Matheron, 1968)."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F


def draw_shapes(side: int, rng: np.random.Generator) -> Tensor:
    """Textured shapes on top of each other, as 3 x side x side pixels from 0 to 255."""
    down, across = np.mgrid[:side, :side] / side
    image = _texture(side, rng)
    for _ in range(rng.integers(4, 34)):
        x, y = across - rng.uniform(0.1, 0.9), down - rng.uniform(0.1, 0.9)
        angle, (length, width) = rng.uniform(0, np.pi), 0.02 + 0.4 * rng.random(2) ** 2
        along, sideways = x * np.cos(angle) + y * np.sin(angle), y * np.cos(angle) - x * np.sin(angle)
        # From a diamond, through an ellipse, to nearly a box.
        roundness = rng.uniform(1, 5)
        inside = abs(along / length) ** roundness + abs(sideways / width) ** roundness < 1
        image = torch.where(torch.from_numpy(inside), _texture(side, rng), image)
    # Small stored images reach the backbone enlarged, and so blurred.
    detail = int(side * rng.choice([0.29, 0.36, 0.57, 1]))
    return 255 * _resize(_resize(image.clamp(0, 1), detail), side)


def _texture(side: int, rng: np.random.Generator) -> Tensor:
    cells = int(2 ** rng.uniform(1, 6))
    colour = 0.7 * rng.random() + 0.5 * rng.random((3, 1, 1)) - 0.1
    grain = rng.random((1, cells, cells)) + 0.4 * rng.random((3, cells, cells)) - 0.7
    coarse = torch.from_numpy(colour + 0.5 * rng.random() * grain).float()
    return F.interpolate(coarse[None], side, mode="bilinear")[0]


def _resize(image: Tensor, side: int) -> Tensor:
    return F.interpolate(image[None], side, mode="bicubic", antialias=side < image.shape[-1])[0]
