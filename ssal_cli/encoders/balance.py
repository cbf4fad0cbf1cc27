"""Evening out the channels that enter a transformer's int8 products, as SmoothQuant does (Xiao et al., 2023).

A few channels are far larger than the rest, and leave those with few of the 256 levels. So each channel is
shifted and scaled where it is made, and the layer that reads it undoes that. In float32 nothing changes.
"""

from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

import numpy as np

SHIPPED = Path(__file__).with_name("ranges")
"""Of the published DINOv2 weights. `scripts/measure_ranges.py` makes them."""
LAYERS = {"attn.qkv": "norm1", "attn.proj": "attn.qkv", "mlp.fc1": "norm2"}
"""Each layer that is balanced, and the layer whose last outputs it reads."""
SHARE = 0.6
"""Of the unevenness that moves from the inputs into the weights."""

Read = Callable[[str], np.ndarray]


def ranges_of(architecture: str) -> np.ndarray | None:
    """As blocks x `LAYERS` x (centre, reach) x width, or None if they have not been measured."""
    file = SHIPPED / f"{architecture}.npy"
    return np.load(file).astype(np.float32) if file.is_file() else None


def balanced(weights: Read, ranges: np.ndarray) -> Read:
    """Other weights for the same function."""

    @lru_cache(maxsize=1)
    def block(index: int) -> dict[str, np.ndarray]:
        layers = {*LAYERS, *LAYERS.values()}
        names = (f"{layer}.{part}" for layer in layers for part in ("weight", "bias"))
        own = {name: weights(f"blocks.{index}.{name}").copy() for name in names}
        for (reader, maker), (centre, reach) in zip(LAYERS.items(), ranges[index], strict=True):
            weight, last = own[f"{reader}.weight"], slice(-len(centre), None)
            scale = reach**SHARE / (np.linalg.norm(weight, axis=0) + 1e-6) ** (1 - SHARE)
            own[f"{reader}.bias"] += weight @ centre
            weight *= scale
            own[f"{maker}.weight"].T[..., last] /= scale
            own[f"{maker}.bias"][last] = (own[f"{maker}.bias"][last] - centre) / scale
        return own

    def read(name: str) -> np.ndarray:
        if not name.startswith("blocks."):
            return weights(name)
        _, index, inner = name.split(".", 2)
        changed = block(int(index))
        return changed[inner] if inner in changed else weights(name)

    return read
