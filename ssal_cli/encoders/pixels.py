"""What happens to pixels before a network sees them."""

import numpy as np

IMAGENET_MEAN, IMAGENET_DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def resizing(side: int, size: int, antialias: bool = False) -> np.ndarray:
    """torch's bicubic resizing as a size x side matrix, which is quicker and works in any runtime.

    Shrinking is always antialiased.
    """
    centres = (np.arange(size)[:, None] + 0.5) * side / size - 0.5
    if antialias or side > size:
        matrix = _cubic((np.arange(side) - centres) / max(1, side / size), -0.5)
        return (matrix / matrix.sum(1, keepdims=True)).astype(np.float32)
    places = np.arange(-2, side + 2)  # Those beyond an edge repeat it.
    return (_cubic(places - centres, -0.75) @ np.eye(side)[places.clip(0, side - 1)]).astype(np.float32)


def _cubic(offsets: np.ndarray, a: float) -> np.ndarray:
    """The kernel of Keys (1981)."""
    x = np.abs(offsets)
    return np.select([x < 1, x < 2], [((a + 2) * x - (a + 3)) * x**2 + 1, a * (((x - 5) * x + 8) * x - 4)])
