"""A list of images, read from the cache and decoded again if the cache has lost them."""

import hashlib
from collections.abc import Callable, Iterator

import numpy as np

from ssal_cli.data.augment import DRAWS
from ssal_cli.sources.decode import Decoding, Stored, open_image, to_square
from ssal_cli.sources.scan import image_cache, in_chunks


class Images:
    def __init__(self, digests: np.ndarray, read: Callable[[int], Stored], decoding: Decoding) -> None:
        """`read` gives the stored image of a row, checked against its digest."""
        self.digests, self.side, self.name = digests, decoding.side, decoding.name
        self._read, self._decoding, self._cache = read, decoding, image_cache(decoding)

    def __len__(self) -> int:
        return len(self.digests)

    def pixels(self, rows: np.ndarray) -> np.ndarray:
        def decode(row: int) -> np.ndarray:
            return to_square(open_image(self._read(row)), self._decoding)

        def decode_all(missing: np.ndarray) -> Iterator[np.ndarray]:
            return map(np.stack, in_chunks(decode, rows[missing].tolist(), self.side))

        return self._cache.fetch(self.digests[rows], decode_all)

    def draws(self, rows: np.ndarray, view: str) -> np.ndarray:
        """Uniform numbers from an image's content and the view's name alone, so projects share views."""
        seeds = (hashlib.shake_128(f"{digest} {view}".encode()) for digest in self.digests[rows].tolist())
        return (
            np.frombuffer(b"".join(seed.digest(4 * DRAWS) for seed in seeds), "<u4").reshape(-1, DRAWS)
            / 2**32
        )
