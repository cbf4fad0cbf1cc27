"""Telling the user what a scan left out, and what it could not show as it is."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from ssal_cli.common.progress import note, warn
from ssal_cli.sources.decode import PLAIN, Trait

UNREADABLE_SHOWN = 20
BLANK_RANGE = 8
"""An image whose values span less, out of 255, shows next to nothing."""
DIM_LEVEL = 32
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


def kind_of(traits: Trait) -> str:
    """How an image is stored, and what of it is lost, for people to read."""
    return ", ".join(words for trait, words in TRAIT_WORDS.items() if trait in traits) or "RGB"


def warn_skipped(reasons: Mapping[str, str]) -> None:
    """The first few files by name, and a count of the rest."""
    for path, reason in list(reasons.items())[:UNREADABLE_SHOWN]:
        warn(f"Skipped {path}: {reason}.")
    if len(reasons) > UNREADABLE_SHOWN:
        warn(f"Skipped {len(reasons) - UNREADABLE_SHOWN:,} more.")


def describe(paths: Sequence[str], facts: np.ndarray, white: float) -> None:
    """`facts` are those of a scan, one for each path."""
    kinds = Counter(facts["traits"].tolist())
    if set(kinds) - {PLAIN}:
        counts = (f"{count:,} {kind_of(Trait(traits))}" for traits, count in kinds.most_common())
        note(f"Kinds of image: {'; '.join(counts)}")
    blank = facts["brightest"] - facts["darkest"] < BLANK_RANGE
    deep = (facts["peak"] > 0) & (white > 0)
    scale = f"{white:g}, this project's value for white"
    for chosen, what in (
        (blank, "are almost one flat grey"),
        (deep & ~blank & (facts["brightest"] < DIM_LEVEL), f"look dark, as they stay far below {scale}"),
        (deep & (facts["peak"] > white), f"exceed {scale}, and each gets a scale of its own"),
    ):
        if chosen.any():
            warn(f"{chosen.sum():,} images, such as {paths[int(chosen.argmax())]}, {what}.")
