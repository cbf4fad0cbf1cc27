"""What names an encoder. Importing this loads nothing heavy."""

import re

from ssal_cli.common.settings import Settings

PRETRAINED, RANDOM = "pretrained", "random"
WIDE_RESNET = re.compile(r"wrn[-_](\d+)[-_]([1-9]\d?)", re.IGNORECASE)
IN_MEMORY = "in-memory:"
"""How the name of a module from a notebook starts."""
FULL_SIZE = 224
"""The size whose features a fitted position table imitates."""


class EncoderSpec(Settings):
    """All that `open_encoder` needs, in a form that can be stored as JSON."""

    name: str
    size: int
    """The side of the images that the network sees, in pixels."""
    weights: str = PRETRAINED
    """`pretrained`, `random` or the path of a file."""
    fitted: bool = False
    """Whether a transformer's position table is fitted to a small size, or only resampled."""

    @property
    def weights_file(self) -> str | None:
        return None if self.weights in (PRETRAINED, RANDOM) else self.weights
