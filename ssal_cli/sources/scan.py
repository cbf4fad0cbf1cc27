"""The first look at a source's images: each is decoded once, into the cache."""

import os
import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np

from ssal_cli.common.cache import ArrayCache
from ssal_cli.common.progress import track
from ssal_cli.sources.base import Split
from ssal_cli.sources.decode import (
    Decoding,
    DeepPixels,
    Trait,
    UnreadableImage,
    digest_of,
    open_image,
    to_square,
    white_for,
)
from ssal_cli.sources.stamps import UNKNOWN, stamp_of

STORED_SIDE = 224
SURVEY_SIZE = 64
CHUNK = 256
CHUNK_PER_CORE = 16
BLANK_RANGE = 8
"""An image whose values span less, out of 255, shows next to nothing."""
SMALL_SIDE = 96
"""Below it decoding is mostly Python, and threads only get in each other's way."""

TRAIT_WORDS = {
    Trait.DEEP: "over 8 bits",
    Trait.GREY: "grey",
    Trait.PALETTE: "palette",
    Trait.CMYK: "CMYK",
    Trait.ALPHA: "alpha on white",
    Trait.CHANNEL_DROPPED: "alpha or fourth channel dropped",
    Trait.FIRST_FRAME: "first frame or page only",
    Trait.NEGATIVE: "lowest value taken for black",
    Trait.PROFILE: "converted to sRGB",
    Trait.BAD_PROFILE: "unusable colour profile ignored",
    Trait.HDR: "HDR shown without tone mapping",
}

Item = TypeVar("Item")
Result = TypeVar("Result")


@dataclass
class Scan:
    """The readable images among the rows that were scanned."""

    rows: list[int] = field(default_factory=list)
    digests: list[int] = field(default_factory=list)
    stamps: list[int] = field(default_factory=list)
    unreadable: dict[str, str] = field(default_factory=dict)
    blank: list[str] = field(default_factory=list)
    clipped: list[str] = field(default_factory=list)
    modes: Counter[str] = field(default_factory=Counter)


def kind_of(traits: Trait) -> str:
    """How an image is stored, and what of it is lost, for people to read."""
    return ", ".join(words for trait, words in TRAIT_WORDS.items() if trait in traits) or "RGB"


def stored_decoding(side: int, white: float, image_size: int = 0) -> Decoding:
    """Never larger than the source's images, and larger than usual only for a backbone that takes more."""
    return Decoding(min(side, max(STORED_SIDE, image_size)), white)


def image_cache(decoding: Decoding) -> ArrayCache:
    side = decoding.side
    return ArrayCache(f"images/{decoding.name}.bin", (3, side, side), np.uint8)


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


def survey(split: Split) -> tuple[int, float]:
    """The longest side in a sample of the images, and the value that stands for white in deep ones."""

    def measure(name: str) -> tuple[int, float]:
        try:
            image = open_image(split.read(name))
            return max(image.size), image.pixels.peak if isinstance(image.pixels, DeepPixels) else 0
        except Exception:  # Damaged data raises almost any type, and the scan will name the file.
            return 0, 0

    sides, peaks = zip(*map(measure, split.names[:: max(1, len(split.names) // SURVEY_SIZE)]), strict=True)
    peak = max(peaks)
    if peak:  # 12-bit data in 16-bit files is common, and only the brightest image tells.
        peak = max(each for chunk in in_chunks(measure, split.names, max(sides)) for _, each in chunk)
    white = white_for(peak) if peak > 0 else Decoding.white
    return max(sides) or STORED_SIDE, white


def scan(split: Split, rows: Sequence[int], decoding: Decoding) -> Scan:
    cache, found = image_cache(decoding), Scan()
    known = set(cache.keys().tolist())

    def look(row: int) -> tuple[int, int, int, str, np.ndarray | None] | None:
        name = split.names[row]
        try:
            # Before the content, so that a change in between shows later.
            stamp = stamp_of(split.root / name) if split.root else UNKNOWN
            stored = split.read(name)
            digest, image = digest_of(stored), open_image(stored)
            kind, deep = kind_of(image.traits), Trait.DEEP in image.traits
            pixels = None if digest in known else to_square(image, decoding)
        except UnreadableImage as reason:
            found.unreadable[name] = str(reason)
            return None
        if pixels is not None and split.root:
            if pixels.max() - pixels.min() < BLANK_RANGE:
                found.blank.append(name)
            if deep and np.median(pixels) == 255:
                found.clipped.append(name)
        return row, digest, stamp, kind, pixels

    with track("Reading images", len(rows)) as advance:
        for chunk in in_chunks(look, rows, decoding.side):
            fresh = {}
            for row, digest, stamp, mode, pixels in filter(None, chunk):
                found.rows.append(row)
                found.digests.append(digest)
                found.stamps.append(stamp)
                found.modes[mode] += 1
                if pixels is not None:
                    fresh[digest] = pixels
            if fresh:
                cache.append(np.fromiter(fresh, np.uint64), np.stack(list(fresh.values())))
            advance(len(chunk))
    return found
