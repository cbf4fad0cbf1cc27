"""The first look at a source's images: each is decoded once, into the cache."""

import math
import time
import warnings
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ssal_cli.common.cache import ArrayCache
from ssal_cli.common.progress import track
from ssal_cli.sources.base import Split
from ssal_cli.sources.chunks import in_chunks
from ssal_cli.sources.decode import (
    Decoding,
    DeepPixels,
    Picture,
    UnreadableImage,
    content_digest,
    digest_of,
    open_image,
    pixel_digest,
    shown_digest,
    to_square,
    white_for,
)
from ssal_cli.sources.stamps import UNKNOWN, stamp_of

STORED_SIDE = 224
SURVEY_FEWEST, SURVEY_MOST = 8, 512

FACTS = np.dtype(
    [
        ("file_digest", "<u8"),
        ("pixel_digest", "<u8"),
        ("digest", "<u8"),
        ("traits", "<u4"),
        ("side", "<u4"),
        ("peak", "<f8"),
        ("darkest", "u1"),
        ("brightest", "u1"),
    ]
)
"""What decoding a file tells. They are cached, so that a file which any project has seen is only hashed."""


class Extent(NamedTuple):
    """What decides how a set of images is decoded."""

    side: int
    """The longest side."""
    white: float
    """The value that stands for white in images of over 8 bits, or 0 if there are none."""

    @classmethod
    def of(cls, sides: Sequence[int] | np.ndarray, peaks: Sequence[float] | np.ndarray) -> "Extent":
        peak = float(np.max(peaks, initial=0))
        return cls(int(np.max(sides, initial=0)), white_for(peak) if peak else 0.0)

    @property
    def decoding(self) -> Decoding:
        return stored_decoding(self.side or STORED_SIDE, self.white)


@dataclass
class Scan:
    """The readable images among the rows that were scanned."""

    rows: np.ndarray
    stamps: np.ndarray
    facts: np.ndarray
    unreadable: dict[str, str]
    tried: int
    """How many of the rows were reached in the time allowed."""

    @property
    def extent(self) -> Extent:
        return Extent.of(self.facts["side"], self.facts["peak"])


class _Look(NamedTuple):
    row: int
    stamp: int
    facts: tuple[float, ...]
    pixels: np.ndarray | None
    """None if the facts came from the cache."""


def stored_decoding(side: int, white: float, image_size: int = 0) -> Decoding:
    """Never larger than the source's images, and larger than usual only for a backbone that takes more."""
    return Decoding(min(side, max(STORED_SIDE, image_size)), white)


def image_cache(decoding: Decoding) -> ArrayCache:
    side = decoding.side
    return ArrayCache(f"images/{decoding.name}.bin", (3, side, side), np.uint8)


def survey(split: Split, rows: np.ndarray) -> Extent:
    """A guess from a few of the images. Only a scan tells the true extent."""
    sides, peaks = [], []
    for row in np.random.default_rng(0).choice(rows, min(len(rows), SURVEY_MOST), replace=False).tolist():
        with suppress(UnreadableImage), warnings.catch_warnings(action="ignore"):  # The scan will report.
            picture = open_image(split.read(split.names[row]))
            sides.append(max(picture.size))
            peaks.append(_peak(picture))
        # Small images of many sizes need a larger sample, and are quick to read.
        if len(sides) >= SURVEY_FEWEST and (max(sides) >= STORED_SIDE or min(sides) == max(sides)):
            break
    return Extent.of(sides, peaks)


def scan(split: Split, rows: Sequence[int], decoding: Decoding, seconds: float = math.inf) -> Scan:
    """In the order of `rows`. After `seconds` it stops, though not before its first few images."""
    pixel_cache, fact_cache = image_cache(decoding), ArrayCache(f"files/{decoding.name}.bin", (), FACTS)
    known_facts, unreadable = fact_cache.reader(), {}

    def look(row: int) -> _Look | None:
        name = split.names[row]
        try:
            # Before the content, so that a change in between shows later.
            stamp = stamp_of(split.root, name) if split.root else UNKNOWN
            stored = split.read(name)
            file_digest = content_digest(stored)
            if (facts := known_facts(file_digest)) is not None:
                return _Look(row, stamp, facts.item(), None)
            return _Look(row, stamp, *_decode(open_image(stored), file_digest, decoding))
        except UnreadableImage as reason:
            unreadable[name] = str(reason)
            return None

    found, stamps, facts, tried = [], [], [np.empty(0, FACTS)], 0
    deadline = time.monotonic() + seconds
    with track("Reading images", len(rows)) as advance:
        for chunk in in_chunks(look, rows, decoding.side):
            looks = [each for each in chunk if each]
            _keep(looks, pixel_cache, fact_cache)
            found += [each.row for each in looks]
            stamps += [each.stamp for each in looks]
            facts.append(np.array([each.facts for each in looks], FACTS))
            tried += len(chunk)
            advance(len(chunk))
            if time.monotonic() >= deadline:
                break
    unreadable = dict(sorted(unreadable.items()))
    return Scan(
        np.array(found, np.int64), np.array(stamps, np.int64), np.concatenate(facts), unreadable, tried
    )


def _decode(picture: Picture, file_digest: int, decoding: Decoding) -> tuple[tuple[float, ...], np.ndarray]:
    identity = pixel_digest(picture)
    pixels = to_square(picture, decoding)
    digests = file_digest, identity, shown_digest(picture, identity)
    return (
        *digests,
        int(picture.traits),
        max(picture.size),
        _peak(picture),
        pixels.min(),
        pixels.max(),
    ), pixels


def _peak(picture: Picture) -> float:
    return picture.pixels.peak if isinstance(picture.pixels, DeepPixels) else 0.0


def _keep(looks: list[_Look], pixel_cache: ArrayCache, fact_cache: ArrayCache) -> None:
    decoded = [each for each in looks if each.pixels is not None]
    if decoded:
        facts = np.array([each.facts for each in decoded], FACTS)
        pixel_cache.append_new(facts["digest"], np.stack([np.asarray(each.pixels) for each in decoded]))
        fact_cache.append(facts["file_digest"], facts)
        _identity_cache().append_new(facts["file_digest"], facts["pixel_digest"])


def identities(split: Split, names: Sequence[str]) -> dict[str, int | str]:
    """Each image's `digest_of`, or why it is unreadable. A file that any scan has seen is only hashed."""
    known = _identity_cache().reader()

    def identify(name: str) -> int | str:
        try:
            stored = split.read(name)
            identity = known(content_digest(stored))
            return digest_of(stored) if identity is None else int(identity)
        except UnreadableImage as reason:
            return str(reason)

    found: list[int | str] = []
    with track("Recognising images", len(names)) as advance:
        for chunk in in_chunks(identify, names, STORED_SIDE):
            found += chunk
            advance(len(chunk))
    return dict(zip(names, found, strict=True))


def _identity_cache() -> ArrayCache:
    return ArrayCache("files/pixel-digests.bin", (), np.uint64)
