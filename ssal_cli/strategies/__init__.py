"""Selection strategies by name. Importing this table does not import torch."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING

from ssal_cli.common.errors import unknown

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


def load_strategy(name: str) -> "type[Strategy]":
    if name not in STRATEGIES:
        raise unknown("strategy", name, STRATEGIES)
    return resolve_name(STRATEGIES[name])
