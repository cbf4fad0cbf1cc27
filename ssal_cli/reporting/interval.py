"""How far a share that was measured on a random sample may be off."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from ssal_cli.project.metrics import Estimate, Share

TAIL = 0.025


def lower_bound(hits: np.ndarray, misses: np.ndarray, heaviest: float, tail: float = TAIL) -> float:
    """For the share of hits, given the weights of independent hits and misses.

    With equal weights this is Clopper and Pearson's exact bound, which reckons with one more miss than was
    seen. Here that miss has the `heaviest` weight, and each sum is taken for a gamma variable of the same
    mean and variance, as Fay and Feuer do for rates. An effective sample size would not do: it cannot know
    of a heavy miss that the sample happened to lack.
    """
    from scipy.special import betaincinv

    if not hits.any():
        return 0.0
    sums = np.array([hits.sum(), misses.sum() + heaviest])
    scales = np.array([hits @ hits, misses @ misses + heaviest**2]) / sums
    quantile = betaincinv(*(sums / scales), tail)
    return float(scales[0] * quantile / (scales @ [quantile, 1 - quantile]))


@dataclass(frozen=True)
class Sample:
    """Randomly drawn images. The masks that its methods take have an entry for each."""

    weights: np.ndarray
    """How many images each stands for."""
    bursts: np.ndarray | None = None
    """Images with the same number are one observation. By default each is its own."""

    @classmethod
    def uniform(cls, count: int) -> Self:
        return cls(np.ones(count))

    def only(self, kept: np.ndarray) -> "Sample":
        return Sample(self.weights[kept], None if self.bursts is None else self.bursts[kept])

    def observations(self, chosen: np.ndarray | slice = slice(None)) -> np.ndarray:
        """The weights of the chosen images, summed within each burst."""
        if self.bursts is None:
            return self.weights[chosen]
        return np.bincount(np.unique(self.bursts[chosen], return_inverse=True)[1], self.weights[chosen])

    @cached_property
    def heaviest(self) -> float:
        """The weight of one more observation: the heaviest image's, times the size of an image's burst."""
        sizes = Sample(np.ones(len(self.weights)), self.bursts).observations()
        return float(self.weights.max() * (sizes @ sizes) / sizes.sum())

    def share(self, right: np.ndarray, heaviest: float | None = None) -> Share:
        """`heaviest` is the largest weight that an image could have had, if this is a part of a sample."""
        hits, misses, heaviest = (
            self.observations(right),
            self.observations(~right),
            heaviest or self.heaviest,
        )
        return Share(
            estimate=float(hits.sum() / (hits.sum() + misses.sum())),
            interval=[lower_bound(hits, misses, heaviest), 1 - lower_bound(misses, hits, heaviest)],
            images=len(right),
            right=int(right.sum()),
        )

    def difference(self, right: np.ndarray, right_before: np.ndarray) -> Estimate:
        """Between two shares, such as two models' accuracies. Only images on which they differ add noise.

        The interval joins those of the shares won and lost, by Zou and Donner's square-and-add.
        """
        won, lost = self.share(right & ~right_before), self.share(right_before & ~right)
        won_off, lost_off = (np.abs(np.subtract(each["interval"], each["estimate"])) for each in (won, lost))
        estimate, (down, up) = won["estimate"] - lost["estimate"], np.hypot(won_off, lost_off[::-1]).tolist()
        return Estimate(estimate=estimate, interval=[estimate - down, estimate + up])
