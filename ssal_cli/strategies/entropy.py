"""Entropy sampling (see Settles, Active Learning Literature Survey, 2009). The score is in nats."""

from ssal_cli.strategies.uncertainty import Uncertainty


class Entropy(Uncertainty):
    """Images whose predicted distribution is most spread out."""

    measure = "entropy"
