"""A bound on the number of wrong labels, valid at every look: betting (Waudby-Smith and Ramdas, 2024).

The labels are fixed before the first check. Checks are drawn one by one without replacement, each with a
chance in proportion to its weight w > 1. If R labels are wrong among those that can be drawn, whose weights
add up to W, then the factor 1 + R / W - [the drawn label is wrong] / w has the mean 1, whatever the weights
are. So the product of the factors at the true R ever reaches 1 / risk with a chance of at most `risk`
(Ville's inequality). The product grows with R, so a count at which it has got there is ruled out with all
above it.
"""

from bisect import bisect_left
from dataclasses import dataclass

import numpy as np

FIRST_RISK, LATER_RISKS = 0.045, 0.005


def risk_of(attempt: int) -> float:
    """The share of the 5% for an attempt, counted from 0. Most goals need only one."""
    return LATER_RISKS / (attempt * (attempt + 1)) if attempt else FIRST_RISK


@dataclass(frozen=True)
class Bets:
    """Every array has an entry for each check, in the order of drawing."""

    risk: float
    stakes: np.ndarray
    """1 / W."""
    losses: np.ndarray
    """1 / w if the label was wrong or may have been, else 0."""
    surplus: np.ndarray
    """At least how many more wrong labels could be drawn then than are left now. It may be negative."""

    @property
    def threshold(self) -> float:
        return -float(np.log(self.risk))

    def log_wealth(self, wrong: int) -> np.ndarray:
        """Before the first check and after each, against the claim that `wrong` wrong labels are left."""
        factors = 1 + self.stakes * np.maximum(wrong + self.surplus, 0) - self.losses
        return np.concatenate([[0.0], np.log(factors).cumsum()])

    def estimate(self, answered: np.ndarray) -> tuple[float, float]:
        """Of the wrong labels that are left, and its variance, from some of the checks alone."""
        stakes, losses = self.stakes[answered], self.losses[answered]
        variance = (losses @ losses + 0.25) / stakes.sum() ** 2  # Not 0 where no error was found.
        return max((losses.sum() - stakes @ self.surplus[answered]) / stakes.sum(), 0), variance

    def most_wrong(self, unanswered: int) -> int:
        """The bound, among that many labels."""
        counts = range(1, unanswered + 1)
        return bisect_left(counts, True, key=lambda wrong: self.log_wealth(wrong).max() >= self.threshold)


def draw(weights: np.ndarray, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Places in `weights`, in the order of drawing, and the stake of each."""
    # The order in which exponential clocks ring is that of weighted draws without replacement.
    rings = rng.standard_exponential(len(weights)) / weights
    first = np.argpartition(rings, count - 1)[:count]
    places = first[np.argsort(rings[first])]
    drawn = weights[places]
    return places, 1 / (weights.sum() - drawn.cumsum() + drawn)
