"""The cheapest way to a goal: how many of the most doubtful images to answer, then how many to check."""

from dataclasses import dataclass

import numpy as np

LEAST_WEIGHT = 1.1
"""Close to 1, checks that find nothing gain most, and one error among the surest labels costs most."""
TILTS, POWER = np.array([0, *np.geomspace(1, 120, 13)]), 0.75
"""A weight adds a tilt times that power of the error rate. The power 0.5 would give the least variance, and a
higher one mends more errors on the way."""
HIDDEN = 0.1
"""The weights allow for this share of the allowed errors among labels that the model is sure of."""
LEARNING = 0.3
"""Errors are expected to fall with this power of the number of labels, besides those that answers mend."""


@dataclass(frozen=True)
class Outlook:
    """The images without an answer, by level of doubt."""

    counts: np.ndarray
    rates: np.ndarray
    allowed: int
    """How many of their labels may stay wrong."""
    needed: float
    """The log wealth that checks have yet to win."""
    staked: float = 0
    """The earlier checks' stakes. Each error that is found from now on adds this much."""
    taught: int | None = None
    """The number of labels, as long as further ones improve the predictions."""


@dataclass(frozen=True)
class Plan:
    answers: int
    checks: int
    weights: np.ndarray
    """By level, for the checks."""

    @property
    def cost(self) -> int:
        return self.answers + self.checks


def cheapest(outlook: Outlook, patience: int = 0) -> Plan:
    """It checks at once if that is expected to cost at most `patience` answers more than the best plan."""
    counts, total = outlook.counts[outlook.counts > 0], int(outlook.counts.sum())
    hidden = HIDDEN * max(outlook.allowed, 0) / max(total, 1)
    all_weights = LEAST_WEIGHT + TILTS[:, None] * (outlook.rates + hidden) ** POWER
    without_checks = Plan(min(total, max(total - outlook.allowed, 0)), 0, all_weights[0])
    if not without_checks.answers or outlook.allowed <= 0:
        return without_checks

    answers = np.unique(np.geomspace(1, without_checks.answers + 1, 48).astype(int) - 1)
    left = np.clip(total - answers[:, None] - (counts.cumsum() - counts), 0, counts)
    rates = outlook.rates[outlook.counts > 0]
    errors = left * rates
    mended = counts @ rates - errors.sum(1)
    if outlook.taught:
        errors *= (1 + answers[:, None] / outlook.taught) ** -LEARNING
    checks = _checks_needed(outlook, left, errors, mended, all_weights[:, outlook.counts > 0])

    costs = answers + checks.min(1)
    best = 0 if costs[0] <= costs.min() + patience else int(costs.argmin())
    if costs[best] >= without_checks.answers:
        return without_checks
    tilt = int(checks[best].argmin())
    return Plan(int(answers[best]), max(1, int(np.ceil(checks[best, tilt]))), all_weights[tilt])


def _checks_needed(
    outlook: Outlook, left: np.ndarray, errors: np.ndarray, mended: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """For each row of `left` and each of `weights`, where the expected log wealth is enough.

    Once the stakes add up to s, an image of weight w has been drawn with the chance 1 - exp(-s w).
    """
    stakes = np.concatenate([[0], np.geomspace(0.3, 300, 64) / (outlook.allowed + 1)])
    stake, weight = stakes[:, None], weights[:, None]
    drawn = -np.expm1(-stake * weight)
    # A check that finds an error loses its bet, and raises the gain of all checks before it.
    per_error = drawn * (np.log1p(-1 / weight) + 1 / weight + outlook.staked) - stake * (1 - drawn)
    gains = (per_error @ errors.T).transpose(2, 0, 1) + stakes * (outlook.allowed + 1)
    short = outlook.needed - outlook.staked * mended[:, None, None] - gains
    checks = (drawn @ left.T).transpose(2, 0, 1)

    after = (short <= 0).argmax(2)[..., None]
    before = np.maximum(after - 1, 0)
    (short_0, short_1), (checks_0, checks_1) = (
        [np.take_along_axis(values, each, 2)[..., 0] for each in (before, after)]
        for values in (short, checks)
    )
    between = checks_0 + (checks_1 - checks_0) * short_0 / np.maximum(short_0 - short_1, 1e-9)
    return np.where(short_1 <= 0, between, np.inf)
