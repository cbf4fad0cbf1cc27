"""All that a method, strategy or encoder outside ssal imports. These names are kept from release to release.

docs/extending.md has an example of each, and `ssal_cli.testing` checks their contracts.
"""

from ssal_cli.common.settings import Count, Fraction, Positive, Settings, Weight
from ssal_cli.data.batch import Task, Use, View
from ssal_cli.encoders.base import Encoder
from ssal_cli.encoders.module import EncoderModule
from ssal_cli.encoders.spec import EncoderSpec
from ssal_cli.methods.base import Losses, Method, Predictor, Step
from ssal_cli.methods.guessing import Consistency, Thresholded, WeakStrong
from ssal_cli.methods.parts.state import Average, Queue, write_rows
from ssal_cli.methods.self_training import SelfTraining
from ssal_cli.strategies.base import Head, Picks, Pool, Strategy
from ssal_cli.strategies.geometric import Geometric, Sampling
from ssal_cli.strategies.uncertainty import entropy, least_confidence, margin, uncertainty

__all__ = [
    "Average",
    "Consistency",
    "Count",
    "Encoder",
    "EncoderModule",
    "EncoderSpec",
    "Fraction",
    "Geometric",
    "Head",
    "Losses",
    "Method",
    "Picks",
    "Pool",
    "Positive",
    "Predictor",
    "Queue",
    "Sampling",
    "SelfTraining",
    "Settings",
    "Step",
    "Strategy",
    "Task",
    "Thresholded",
    "Use",
    "View",
    "WeakStrong",
    "Weight",
    "entropy",
    "least_confidence",
    "margin",
    "uncertainty",
    "write_rows",
]
