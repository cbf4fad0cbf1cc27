"""How large each measurement is."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Sizes:
    seconds: float = 4
    """After warming up, a call is repeated until this much time has passed."""
    repeats: int = 5
    """Of each light command."""
    classes: int = 100
    budget: int = 100
    step_pool: int = 5_000
    embedded: int = 960
    """Images in one timed call, on a CPU."""
    cifar: int = 50_000
    small: int = 300
    large: int = 20_000
    million: int = 1_000_000
    large_photos: int = 200
    pool: int = 50_000
    """For selection."""
    dense_pool: int = 10_000
    """For the strategies whose peer builds a dense matrix."""
    labelled: int = 100
    page_folders: tuple[int, ...] = (2_500, 100_000)
    page_pool: int = 500_000
    quick: bool = False
    """Networks and batches shrink as well, so the figures mean nothing."""


QUICK = Sizes(
    seconds=0,
    repeats=1,
    classes=4,
    budget=8,
    step_pool=64,
    embedded=4,
    cifar=100,
    small=40,
    large=80,
    million=2_000,
    large_photos=2,
    pool=600,
    dense_pool=300,
    labelled=20,
    page_folders=(300,),
    page_pool=2_000,
    quick=True,
)
