"""Selection strategies by name. Importing this table does not import torch."""

from typing import TYPE_CHECKING

from ssal_cli.common.errors import UsageError
from ssal_cli.common.plugins import Registry

if TYPE_CHECKING:
    from ssal_cli.strategies.base import Strategy

DEFAULT = "auto"
STRATEGIES = {
    "auto": "ssal_cli.strategies.auto:Auto",
    "random": "ssal_cli.strategies.random:Random",
    "margin": "ssal_cli.strategies.margin:Margin",
    "entropy": "ssal_cli.strategies.entropy:Entropy",
    "least-confidence": "ssal_cli.strategies.least_confidence:LeastConfidence",
    "coreset": "ssal_cli.strategies.coreset:CoreSet",
    "alphamix": "ssal_cli.strategies.alphamix:AlphaMix",
    "activeft": "ssal_cli.strategies.activeft:ActiveFT",
    "noise": "ssal_cli.strategies.noise:NoiseStability",
    "badge": "ssal_cli.strategies.badge:Badge",
    "typiclust": "ssal_cli.strategies.typiclust:TypiClust",
    "probcover": "ssal_cli.strategies.probcover:ProbCover",
    "maxherding": "ssal_cli.strategies.maxherding:MaxHerding",
    "uherding": "ssal_cli.strategies.uherding:UHerding",
    "dropquery": "ssal_cli.strategies.dropquery:DropQuery",
    "consistency": "ssal_cli.strategies.consistency:Consistency",
    "kmeans": "ssal_cli.strategies.kmeans:KMeans",
}
REGISTRY = Registry("strategy", "ssal.strategies", STRATEGIES)


def load_strategy(name: str) -> "type[Strategy]":
    """By one of those names, a name from an installed package, or `module:Name`."""
    from ssal_cli.strategies.base import Strategy

    found = REGISTRY.load(name)
    if not (isinstance(found, type) and issubclass(found, Strategy)):
        raise UsageError(f"{name} is no strategy: it must be a subclass of ssal_cli.extend.Strategy.")
    return found
