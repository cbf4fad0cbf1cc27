"""What class names say about a few images."""

from typing import NamedTuple

from torch import Tensor


class Hints(NamedTuple):
    rows: Tensor
    """Into the pool."""
    logits: Tensor
    """A text-image encoder's scaled cosines between those images and the class names."""
