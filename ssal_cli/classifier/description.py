"""All that a stored model needs besides its weights. It names no training method and no setting of one."""

from typing import TYPE_CHECKING, Literal

from pydantic import BaseModel, ConfigDict

from ssal_cli.common.errors import SsalError
from ssal_cli.encoders import open_encoder
from ssal_cli.encoders.spec import EncoderSpec
from ssal_cli.sources.decode import Decoding

if TYPE_CHECKING:
    from ssal_cli.encoders.base import Encoder

HEAD_GRAPH, ENCODER_GRAPH = "graph.head", "graph.encoder"
"""Among a model's weights, the bytes of ONNX graphs. A model may lack either."""


class ImageInput(BaseModel):
    """How an image becomes the features that the head takes."""

    model_config = ConfigDict(frozen=True)

    encoder: EncoderSpec
    weights_id: str | None
    """Of the encoder's weights when the model was trained, where that is known."""
    tuning: Literal["head", "lora", "full"]
    """With `lora` and `full`, the model's weights file holds the encoder's changes."""
    lora_rank: int
    side: int
    white: float

    @property
    def decoding(self) -> Decoding:
        return Decoding(self.side, self.white)

    @property
    def from_scratch(self) -> bool:
        """Whether the encoder's features meant nothing before training."""
        return self.encoder.weights == "random" and self.tuning == "full"

    def open_encoder(self) -> "Encoder":
        """As it was before any tuning."""
        encoder = open_encoder(self.encoder)
        if self.weights_id not in (None, encoder.weights_id):
            raise SsalError(
                f"The weights of {self.encoder.name} ({self.encoder.weights}) are not those that the "
                "model was trained with. Put those back, or run `ssal train` again."
            )
        return encoder


class Description(BaseModel):
    model_config = ConfigDict(frozen=True)

    version: Literal[1] = 1
    classes: list[str]
    """In the order of the outputs."""
    head: Literal["quick", "network"]
    """From the closed-form learner, or from the training loop."""
    width: int
    """Of the features that the head takes."""
    images: ImageInput | None
    """None for a model of ready-made features."""

    @property
    def tuned(self) -> bool:
        return self.images is not None and self.images.tuning != "head"
