"""The contracts of methods, strategies and encoders as checks, for a plug-in's own tests.

Each takes a name, `module:Name` or the class, needs no data or download, and raises `BrokenContract`.
"""

from ssal_cli.testing.contract import BrokenContract
from ssal_cli.testing.encoders import check_encoder
from ssal_cli.testing.methods import check_method
from ssal_cli.testing.strategies import check_strategy

__all__ = ["BrokenContract", "check_encoder", "check_method", "check_strategy"]
