from torch import Tensor

from ssal_cli.methods.freematch import FreeMatch
from ssal_cli.methods.guessing import ALIGNED


class Auto(FreeMatch):
    """The default method in the loop, and ours: FreeMatch with one threshold, and values that suit most data.

    A large pool has variety enough without a strong view of every image, which nearly halves the first run.
    """

    presets = {
        "fast": ALIGNED
        | {"head.labeled_batch": 32, "network.confidence": 0.6}
        | {"features.strong_limit": 5000, "features.strong_dropout": 0.2, "features.ready_dropout": 0.3}
    }

    def thresholds(self) -> Tensor:
        """Lower ones for rare classes would undo the alignment, and let them eat into a large class."""
        return self.confidence.value.expand_as(self.class_share.value)
