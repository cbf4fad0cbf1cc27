"""The confidence from which a wanted accuracy holds, by learn then test (Angelopoulos et al., 2021)."""

from collections.abc import Iterable
from typing import TypedDict

import numpy as np

from ssal_cli.project.metrics import Cut
from ssal_cli.reporting.interval import Sample, lower_bound

CUTS, RISK = 20, 0.05
USUAL_ACCURACIES = (0.8, 0.9, 0.95, 0.99)


class Threshold(TypedDict):
    accuracy: float
    confidence: float | None
    """None if the scored images do not show that accuracy at any."""
    share: float
    """Of the images that reach the confidence."""
    too_few: bool
    """Whether the scored images could not show the accuracy even without a mistake."""


def cuts_of(confidence: np.ndarray, right: np.ndarray, sample: Sample) -> list[Cut]:
    """Their places follow from the confidences alone, as the test demands, rounded as `predict` writes."""
    confidence, cuts = confidence.astype(float).round(4), []
    for least in np.unique(np.quantile(confidence, np.arange(CUTS) / CUTS, method="lower"))[::-1]:
        kept = confidence >= least
        hits, misses, everything = (sample.observations(each) for each in (kept & right, kept & ~right, kept))
        cuts.append(
            Cut(
                confidence=float(least),
                share=float(everything.sum() / sample.weights.sum()),
                lower=lower_bound(hits, misses, sample.heaviest, RISK),
                attainable=lower_bound(everything, np.empty(0), sample.heaviest, RISK),
            )
        )
    return cuts


def thresholds(cuts: list[Cut], accuracies: Iterable[float] = ()) -> list[Threshold]:
    """For the usual accuracies and those given. Each is wrong at most one time in twenty."""
    return [_threshold(cuts, accuracy) for accuracy in sorted({*USUAL_ACCURACIES, *accuracies})]


def _threshold(cuts: list[Cut], accuracy: float) -> Threshold:
    """Testing from strict to loose and stopping at the first failure needs no correction for many tests."""
    testable = [cut for cut in cuts if cut["attainable"] >= accuracy]
    found = Threshold(accuracy=accuracy, confidence=None, share=0, too_few=not testable)
    for cut in testable:
        if cut["lower"] < accuracy:
            break
        found["confidence"], found["share"] = cut["confidence"], cut["share"]
    return found
