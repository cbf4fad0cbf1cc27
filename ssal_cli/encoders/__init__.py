"""Networks that turn an image into one feature vector."""

from typing import TYPE_CHECKING

from ssal_cli.encoders.spec import EncoderSpec

if TYPE_CHECKING:
    from ssal_cli.encoders.base import Encoder


def open_encoder(spec: EncoderSpec) -> "Encoder":
    """The encoder that a spec names. No weights are read or downloaded before they are needed."""
    from ssal_cli.encoders.choose import choose  # It imports torch, which a spec alone must not.

    return choose(spec)
