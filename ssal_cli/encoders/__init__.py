"""Networks that turn an image into one feature vector.

Opening DINOv2 and running its graph imports no torch, which would take longer than a small `predict` does.
So the modules on that way import it only in the functions that need it.
"""

from typing import TYPE_CHECKING

from ssal_cli.encoders.spec import EncoderSpec

if TYPE_CHECKING:
    from ssal_cli.encoders.base import Encoder


def open_encoder(spec: EncoderSpec) -> "Encoder":
    """The encoder that a spec names. No weights are read or downloaded before they are needed."""
    from ssal_cli.encoders.choose import choose

    return choose(spec)
