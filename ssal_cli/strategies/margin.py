"""Margin sampling (Scheffer et al., IDA 2001). The score is 1 minus the top two probabilities' gap."""

from ssal_cli.strategies.uncertainty import Uncertainty


class Margin(Uncertainty):
    """Images whose two likeliest classes are closest."""

    measure = "margin"
