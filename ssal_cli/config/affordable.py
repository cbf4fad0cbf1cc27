"""The rule of the `auto` preset: the best encoder that a pool affords. It never looks at a clock."""

from typing import NamedTuple

from ssal_cli.config.presets import DINOV2_BASE, DINOV2_LARGE, DINOV2_SMALL


class Choice(NamedTuple):
    backbone: str
    image_size: int
    cost: float
    """Seconds of one AVX2 core for an image."""
    least_side: int = 0
    """Smaller images have no detail that would repay the cost."""


QUICKEST = Choice(DINOV2_SMALL, 112, 0.02)
BEST_FIRST = (
    Choice(DINOV2_LARGE, 224, 1.0),
    Choice(DINOV2_BASE, 224, 0.3, least_side=64),
    Choice(DINOV2_SMALL, 224, 0.085, least_side=128),
    Choice(DINOV2_BASE, 112, 0.07, least_side=24),
    QUICKEST,
)
BUDGETS = {"cpu": 1100, "mps": 5000, "cuda": 100_000}
"""In the unit of `cost`. On a CPU it is a little under ten minutes of two cores."""


def affordable(images: int, side: int, device_kind: str, image_size: int | None = None) -> Choice:
    """`side` is the longest among the images. An `image_size` leaves only the backbone open."""
    for choice in BEST_FIRST:
        if choice.backbone == DINOV2_LARGE and device_kind != "cuda":
            continue
        cost = choice.cost * ((image_size or choice.image_size) / choice.image_size) ** 2
        if side >= choice.least_side and images * cost <= BUDGETS[device_kind]:
            return choice
    return QUICKEST
