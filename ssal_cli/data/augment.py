"""Weak and strong views of a batch, on its device, with a separate draw for each image.

The host decides which image gets which operation, so that no shape depends on the device's data.
"""

from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from ssal_cli.common.settings import Fraction, Settings
from ssal_cli.compute.devices import upload
from ssal_cli.data.operations import COLOR_OPERATIONS, GEOMETRY, PIXEL_OPERATIONS, cutout, warp

MAX_OPERATIONS = 8
FIRST_SLOT = 8
DRAWS = FIRST_SLOT + 2 * MAX_OPERATIONS
"""Uniform numbers that decide one view of one image. Each slot has two: an operation and its level."""
SHIFT_DRAWS, FLIP_DRAW, CUTOUT_DRAWS = slice(0, 2), slice(2, 3), slice(3, 6)

Ranges = dict[str, tuple[float, float]]
SHIFTS: Ranges = dict.fromkeys(("shear_x", "shear_y", "translate_x", "translate_y"), (-0.3, 0.3))
ENHANCEMENTS = ("brightness", "color", "contrast", "sharpness")
POLICIES: dict[str, Ranges] = {
    "randaugment": {
        **dict.fromkeys(("identity", "autocontrast", "equalize"), (1, 1)),
        **dict.fromkeys(ENHANCEMENTS, (0.05, 0.95)),
        "posterize": (4, 9),
        "solarize": (0, 256),
        "rotate": (-30, 30),
        **SHIFTS,
    },
    "ctaugment": {
        **dict.fromkeys(("identity", "autocontrast", "equalize", "invert", "blur", "smooth"), (0, 1)),
        **dict.fromkeys(ENHANCEMENTS, (0.1, 2)),
        "posterize": (1, 9),
        "solarize": (0, 256),
        "cutout": (0, 0.5),
        "rotate": (-45, 45),
        "rescale": (0, 0.25),
        **SHIFTS,
    },
}
"""Pixel operations stand before geometry in each policy."""


class AugmentConfig(Settings):
    policy: Literal["randaugment", "ctaugment"] = "randaugment"
    operations: int = Field(3, ge=0, le=MAX_OPERATIONS, description="Operations in a strong view")
    cutout: Fraction = Field(0.5, description="Largest side of the grey square; 0 turns Cutout off")
    shift: float = Field(0.125, ge=0, le=0.5, description="Largest shift of a weak view")
    flip: bool = Field(True, description="Mirror half of the images")
    color: bool = Field(True, description="Let strong views change colour, brightness and contrast")


class Plan(NamedTuple):
    """For each image and slot, an operation's index (on the host) and its level from 0 to 1."""

    operations: np.ndarray
    levels: Tensor


class Augment:
    """Takes N x 3 x side x side bytes, and N x DRAWS uniform numbers that decide all that is random."""

    def __init__(self, config: AugmentConfig) -> None:
        self.config = config
        policy = POLICIES[config.policy]
        self.ranges = {
            name: span for name, span in policy.items() if config.color or name not in COLOR_OPERATIONS
        }
        self._table = np.array(
            [[*span, *(name == axis for axis in GEOMETRY)] for name, span in self.ranges.items()], np.float32
        )
        """A row for each operation: its lowest and highest amount, then 1 under its axis of GEOMETRY."""
        self.levels: Callable[[Tensor, Tensor], Tensor] | None = None
        """Turns operations and uniform draws into learnt levels. Without it, levels are uniform."""

    def weak(self, images: Tensor, draws: np.ndarray) -> Tensor:
        """Reflect the border, crop and mirror, as one look-up on bytes."""
        count, channels, side, _ = images.shape
        reach = round(self.config.shift * side)
        shifts = (draws[:, SHIFT_DRAWS, None] * (2 * reach + 1)).astype(np.int64) - reach
        lines = np.arange(side) + shifts  # For each image, the rows and the columns to take.
        lines = side - 1 - np.abs(side - 1 - np.abs(lines))  # Reflected at both borders.
        if self.config.flip:
            lines[:, 1] = np.where(draws[:, FLIP_DRAW] < 0.5, lines[:, 1, ::-1], lines[:, 1])
        rows, columns = upload(lines, images.device).unbind(1)
        pixels = (rows[:, :, None] * side + columns[:, None, :]).view(count, 1, -1)
        return images.flatten(2).gather(2, pixels.expand(-1, channels, -1)).view_as(images)

    def plan(self, draws: np.ndarray, device: torch.device) -> Plan:
        slots = draws[:, FIRST_SLOT : FIRST_SLOT + 2 * self.config.operations]
        operations = (slots[:, ::2] * len(self.ranges)).astype(np.int64)
        return Plan(operations, upload(slots[:, 1::2].astype(np.float32), device))

    def strong(self, images: Tensor, draws: np.ndarray, plan: Plan | None = None) -> Tensor:
        operations, levels = plan or self.plan(draws, images.device)
        square = upload(draws[:, CUTOUT_DRAWS].astype(np.float32), images.device)
        size = square[:, 0] * self.config.cutout
        if self.levels:
            levels = self.levels(upload(operations, images.device), levels)
            size = torch.full_like(size, self.config.cutout)
        images = self.apply(self.weak(images, draws).float(), Plan(operations, levels))
        return cutout(images, size, square[:, 1:])

    def probe(self, images: Tensor, draws: np.ndarray) -> tuple[Tensor, Tensor]:
        """Operations at uniform levels and no Cutout. Also returns each operation's index and level."""
        plan = self.plan(draws, images.device)
        made = torch.stack([upload(plan.operations, images.device).float(), plan.levels], 2)
        return self.apply(self.weak(images, draws).float(), plan), made

    def apply(self, images: Tensor, plan: Plan) -> Tensor:
        """For each slot the images are sorted by operation, so that each operation takes one slice."""
        position = np.arange(len(images))  # Where each image lies after the last sort.
        for operations, levels in zip(plan.operations.T, plan.levels.T, strict=True):
            order = np.argsort(operations, kind="stable")
            image_order, level_order = upload(np.stack([position[order], order]), images.device)
            images = images.index_select(0, image_order)
            self._apply_sorted(images, operations[order], levels[level_order])
            position = np.argsort(order)
        return images.index_select(0, upload(position, images.device))

    def _apply_sorted(self, images: Tensor, operations: np.ndarray, levels: Tensor) -> None:
        """In place. Pixel operations come first, and all geometry after them is one resampling."""
        rows = upload(self._table[operations], images.device)
        lowest, highest, geometry = rows[:, 0], rows[:, 1], rows[:, 2:]
        amounts = torch.lerp(lowest, highest, levels)
        counts, start = np.bincount(operations, minlength=len(self.ranges)), 0
        for name, count in zip(self.ranges, counts, strict=True):
            if count and name in PIXEL_OPERATIONS:
                group = slice(start, start + count)
                images[group] = PIXEL_OPERATIONS[name](images[group], amounts[group])
                start += count
        if start < len(images):
            images[start:] = warp(images[start:], amounts[start:, None] * geometry[start:])
