"""A list of images, read from the cache and decoded again if the cache has lost them."""

import hashlib
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from ssal_cli.sources.chunks import in_chunks
from ssal_cli.sources.decode import Decoding, Stored, open_image, to_square
from ssal_cli.sources.scan import image_cache


class Images:
    """Several threads may read at once."""

    def __init__(self, keys: np.ndarray, read: Callable[[int], Stored], decoding: Decoding) -> None:
        """`keys` name the images in every cache. `read` gives a row's stored image, checked for changes."""
        self.keys, self.side, self.name = keys, decoding.side, decoding.name
        self._read, self._decoding, self._cache = read, decoding, image_cache(decoding)
        self._reading = threading.Lock()

    def __len__(self) -> int:
        return len(self.keys)

    def pixels(self, rows: np.ndarray) -> np.ndarray:
        """N x 3 x side x side bytes."""

        def decode(row: int) -> np.ndarray:
            return to_square(open_image(self._read(row)), self._decoding)

        def decode_all(missing: np.ndarray) -> Iterator[np.ndarray]:
            return map(np.stack, in_chunks(decode, rows[missing].tolist(), self.side))

        with self._reading:
            return self._cache.fetch(self.keys[rows], decode_all)

    def batches(self, rows: np.ndarray, size: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The rows and their pixels. The next batch is read or decoded while the caller works on this one."""
        with ThreadPoolExecutor(1) as reader:
            coming = reader.submit(self.pixels, rows[:size])
            for start in range(0, len(rows), size):
                pixels, end = coming.result(), start + size
                if end < len(rows):
                    coming = reader.submit(self.pixels, rows[end : end + size])
                yield rows[start:end], pixels

    def draws(self, rows: np.ndarray, view: str) -> np.ndarray:
        """Uniform numbers from an image's content and the view's name alone, so projects share views."""
        from ssal_cli.data.augment import DRAWS  # It imports torch, which reading pixels does not need.

        seeds = (hashlib.shake_128(f"{key} {view}".encode()) for key in self.keys[rows].tolist())
        return (
            np.frombuffer(b"".join(seed.digest(4 * DRAWS) for seed in seeds), "<u4").reshape(-1, DRAWS)
            / 2**32
        )
