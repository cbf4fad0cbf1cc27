"""Image operations on batches of floats from 0 to 255, with one amount per image."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional as F

from ssal_cli.compute.devices import autocast

CUTOUT_GREY = 121.0


def _blend(base: Tensor, images: Tensor, factor: Tensor) -> Tensor:
    return torch.lerp(base, images, factor.view(-1, 1, 1, 1)).clamp_(0, 255)


def _grey(images: Tensor) -> Tensor:
    return (0.299 * images[:, :1]).add_(images[:, 1:2], alpha=0.587).add_(images[:, 2:], alpha=0.114)


def _box_sum(images: Tensor, size: int) -> Tensor:
    """The sum over each whole size x size window."""
    for axis in (2, 3):
        length = images.shape[axis] - size + 1
        images = sum(
            (images.narrow(axis, shift, length) for shift in range(1, size)), images.narrow(axis, 0, length)
        )
    return images


def _smoothed(images: Tensor) -> Tensor:
    """A 3 x 3 mean in which the centre counts five times. The border stays."""
    result = images.clone()
    result[..., 1:-1, 1:-1] = (_box_sum(images, 3) + 4 * images[..., 1:-1, 1:-1]) / 13
    return result


def _blurred(images: Tensor) -> Tensor:
    """The mean over the rim of a 5 x 5 window. The border stays."""
    result = images.clone()
    result[..., 2:-2, 2:-2] = (_box_sum(images, 5) - _box_sum(images[..., 1:-1, 1:-1], 3)) / 16
    return result


def _stretched(images: Tensor) -> Tensor:
    low, high = images.amin((2, 3), keepdim=True), images.amax((2, 3), keepdim=True)
    return torch.where(high > low, (images - low) * (255 / (high - low)), images)


def _equalized(images: Tensor) -> Tensor:
    # Imported late: a run on cached features never augments, and torchvision is slow to load.
    from torchvision.transforms.v2.functional import equalize

    return equalize(images.round().to(torch.uint8)).float()


def _posterize(images: Tensor, bits: Tensor) -> Tensor:
    step = torch.exp2(8 - bits.floor().clamp(max=8)).view(-1, 1, 1, 1)
    return (images / step).floor_().mul_(step)


def cutout(images: Tensor, size: Tensor, centre: Tensor) -> Tensor:
    """Grey out a square. Its size and centre (n x 2) are fractions of the side."""
    side = images.shape[-1]
    position = (torch.arange(side, device=images.device) + 0.5) / side
    inside = (position - centre[:, :, None]).abs() < size[:, None, None] / 2
    return images.masked_fill(inside[:, None, 0, :, None] & inside[:, None, 1, None, :], CUTOUT_GREY)


def _cutout_anywhere(images: Tensor, size: Tensor) -> Tensor:
    # The low digits of a uniform draw are two more uniform draws.
    return cutout(images, size, torch.stack([size * 256 % 1, size * 16384 % 1], 1))


PIXEL_OPERATIONS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "identity": lambda images, _: images,
    "autocontrast": lambda images, share: _blend(images, _stretched(images), share),
    "equalize": lambda images, share: _blend(images, _equalized(images), share),
    "invert": lambda images, share: _blend(images, 255 - images, share),
    "blur": lambda images, share: _blend(images, _blurred(images), share),
    "smooth": lambda images, share: _blend(images, _smoothed(images), share),
    "brightness": lambda images, factor: (images * factor.view(-1, 1, 1, 1)).clamp_(0, 255),
    "color": lambda images, factor: _blend(_grey(images), images, factor),
    "contrast": lambda images, factor: _blend(_grey(images).mean((2, 3), keepdim=True), images, factor),
    "sharpness": lambda images, factor: _blend(_smoothed(images), images, factor),
    "posterize": _posterize,
    "solarize": lambda images, level: torch.where(images >= level.view(-1, 1, 1, 1), 255 - images, images),
    "cutout": _cutout_anywhere,
}
COLOR_OPERATIONS = frozenset(PIXEL_OPERATIONS) - {"identity", "blur", "smooth", "sharpness", "cutout"}

GEOMETRY = ("rotate", "shear_x", "shear_y", "translate_x", "translate_y", "rescale")


def warp(images: Tensor, amounts: Tensor) -> Tensor:
    """All geometry in one resampling. `amounts` has a column for each of GEOMETRY, zero where unused."""
    degrees, shear_x, shear_y, shift_x, shift_y, crop = amounts.unbind(1)
    cos, sin = degrees.deg2rad().cos() - 2 * crop, degrees.deg2rad().sin()
    # Shears pivot on the top left corner, as Pillow's do.
    rows = [cos, shear_x - sin, 2 * shift_x + shear_x, shear_y + sin, cos, 2 * shift_y + shear_y]
    with autocast(images.device, torch.float32):  # In 16 bits, positions would be off by whole pixels.
        grid = F.affine_grid(torch.stack(rows, 1).view(-1, 2, 3), list(images.shape), align_corners=False)
    return F.grid_sample(images, grid, mode="nearest", align_corners=False)
