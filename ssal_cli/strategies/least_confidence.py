"""Uncertainty sampling (Lewis and Gale, SIGIR 1994). The score is 1 minus the top probability."""

from ssal_cli.strategies.uncertainty import Uncertainty


class LeastConfidence(Uncertainty):
    """Images whose likeliest class is least likely."""

    measure = "least-confidence"
