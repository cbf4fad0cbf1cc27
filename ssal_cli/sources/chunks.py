"""Decoding many images on all cores."""

import os
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

CHUNK = 256
CHUNK_PER_CORE = 16
SMALL_SIDE = 96
"""Below it decoding is mostly Python, and threads only get in each other's way."""

Item = TypeVar("Item")
Result = TypeVar("Result")


def in_chunks(work: Callable[[Item], Result], items: Sequence[Item], side: int) -> Iterator[list[Result]]:
    """Results in order, a chunk at a time so that memory stays flat. Pillow decodes outside the GIL."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    size = CHUNK if side < SMALL_SIDE else CHUNK_PER_CORE * (cores or 1)
    with ThreadPoolExecutor(cores) as threads:
        for start in range(0, len(items), size):
            chunk = items[start : start + size]
            with warnings.catch_warnings():
                # They are about odd metadata, and sizes that the decoder has a limit of its own for.
                warnings.filterwarnings("ignore", module=r"PIL\.")
                results = list(map(work, chunk) if side < SMALL_SIDE else threads.map(work, chunk))
            yield results
