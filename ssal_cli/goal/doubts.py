"""A doubt is a model's chance that a label is wrong. Answers show what its doubts are really worth.

Doubts are sorted into a few levels, so that all later work is the same for any size of pool. They steer the
effort and give the estimate. The bound holds whatever they are.
"""

import numpy as np

STEP = 0.25
LOG_ODDS = np.arange(-12, 6 + STEP, STEP)
"""Of each level."""
PRIOR_SPREAD, PIVOT = np.array([0.3, 0.45]), 2.5
"""Of a correction's shift and slope in log-odds. A wrong temperature tilts them about a high doubt, so that
answers to doubtful images also tell about the sure ones."""
TOTAL_SPREAD = 0.4
"""By what share the corrected doubts' sum commonly misses the number of errors."""
MEMORY = 0.2
"""The share of all answers after which one counts 1 / e as much, since the model has changed."""


def level_of(doubts: np.ndarray) -> np.ndarray:
    doubts = doubts.clip(1e-6, 1 - 1e-6)
    log_odds = np.log(doubts / (1 - doubts)).clip(LOG_ODDS[0], LOG_ODDS[-1])
    return ((log_odds - LOG_ODDS[0]) / STEP).round().astype(np.uint8)


def count_levels(levels: np.ndarray) -> np.ndarray:
    return np.bincount(levels, minlength=len(LOG_ODDS))


def error_rates(doubts: np.ndarray, wrong: np.ndarray, ages: np.ndarray) -> np.ndarray:
    """For each level, from guesses made before their answers. An age is a share of all answers so far.

    It is a logistic regression that starts from taking the doubts at their word.
    """
    levels, weights = level_of(doubts), np.exp(-ages / MEMORY)
    seen, errors = (np.bincount(levels, each, len(LOG_ODDS)) for each in (weights, weights * wrong))
    inputs = np.stack([np.ones_like(LOG_ODDS), LOG_ODDS - PIVOT], 1)
    prior, correction = np.diag(PRIOR_SPREAD**-2), np.zeros(2)
    for _ in range(50):
        rates = 1 / (1 + np.exp(-LOG_ODDS - inputs @ correction))
        gradient = inputs.T @ (errors - seen * rates) - prior @ correction
        step = np.linalg.solve((inputs.T * seen * rates * (1 - rates)) @ inputs + prior, gradient)
        if np.abs(step).max() < 1e-3:
            break
        correction += step / max(1, np.abs(inputs @ step).max())  # A full Newton step can overshoot.
    # More doubt never means fewer errors.
    return np.maximum.accumulate(rates)


def anchored(rates: np.ndarray, counts: np.ndarray, estimate: float, variance: float) -> np.ndarray:
    """The rates, shifted to weigh their sum over `counts` against an unbiased estimate of it."""
    if not counts.any():
        return rates
    stated = counts @ rates
    spread = (TOTAL_SPREAD * max(stated, estimate)) ** 2
    total = (stated * variance + estimate * spread) / (variance + spread)
    shifted = rates / (rates + (1 - rates) * np.geomspace(1e3, 1e-3, 400)[:, None])
    return shifted[np.abs(shifted @ counts - total).argmin()]
