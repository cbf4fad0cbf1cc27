"""The contract of an encoder."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ssal_cli.common.cache import remembered_array
from ssal_cli.common.errors import UsageError
from ssal_cli.encoders.identity import file_identity, module_identity
from ssal_cli.encoders.spec import RANDOM, EncoderSpec

if TYPE_CHECKING:
    import torch
    from torch import Tensor

    from ssal_cli.encoders.graph import OnnxModel
    from ssal_cli.encoders.module import EncoderModule
    from ssal_cli.encoders.runner import Embed, Runner

LONGEST_NAME = 120
"""Of the name in a key, which has to fit a file's name."""


class Encoder(ABC):
    """A network that gives one vector for an image. Creating one loads nothing.

    A subclass needs only `build`. An instance keeps what it has loaded for embedding, so hold on to it, and
    several threads may embed with it at once.
    """

    trainable = True
    """Whether `load` gives a module that LoRA or full tuning can train."""
    reads_text = False
    """Whether `embed_text` gives vectors that can be compared with those of images."""
    half_precision = False
    """Whether the module is known to work in 16 bits. If not, the precision `auto` means float32."""
    takes_any_size = False
    """Whether a preset's image size should hold against `native_size`."""
    always_at_hand = False
    """Whether ssal can open it by its name anywhere. If not, a trained model keeps its graph."""

    def __init__(self, spec: EncoderSpec) -> None:
        self.spec = spec

    @abstractmethod
    def build(self, drop_path: float) -> EncoderModule:
        """A new module on the CPU, with the weights that the spec names. torch's generator is seeded."""

    def pretrained_identity(self) -> str:
        """A few letters and digits that change whenever the pretrained weights do."""
        return module_identity(self._seeded_build())

    @cached_property
    def key(self) -> str:
        """The same for encoders that give the same features, and fit to be a file's name.

        Pretrained weights that are not on this machine are downloaded, since only they tell what they are.
        """
        name = re.sub(r"[^\w.+-]", "--", self._name_in_key(), flags=re.ASCII)[-LONGEST_NAME:]
        fitted = "-fitted" if self.spec.fitted else ""
        return f"{name}-{self.spec.size}px{fitted}-{self.weights_id}"

    @cached_property
    def weights_id(self) -> str:
        """The part of the key that changes with the weights."""
        if self.spec.weights_file:
            return file_identity(Path(self.spec.weights_file))
        return RANDOM if self.spec.weights == RANDOM else self.pretrained_identity()

    @cached_property
    def width(self) -> int:
        """The length of a feature vector."""
        return int(remembered_array(f"encoders/{self.key}.npz", lambda: np.array(self._seeded_build().width)))

    @property
    def native_size(self) -> int | None:
        """The image size to use when the user names none, or None to leave that to the preset."""
        return None

    @property
    def timm_name(self) -> str | None:
        """What `timm.create_model` calls the body of this encoder's module, if timm has it."""
        return None

    @property
    def download_bytes(self) -> int | None:
        """What `fetch` still has to download, or None if that is unknown."""
        return 0

    def fetch(self) -> None:
        """Download all that this encoder needs, so that it works without a connection from then on."""
        self._seeded_build()

    def load(self, drop_path: float = 0, seed: int = 0, device: torch.device | None = None) -> EncoderModule:
        """A new module on the CPU, to train or export. `device` does any work that is needed only once."""
        return self._seeded_build(drop_path, seed)

    def embedding(
        self, device: torch.device | None = None, precision: str = "auto", exact: bool = False
    ) -> AbstractContextManager[Embed]:
        """A function from square images of any size to their features, which it returns on the host.

        `precision` is the setting of that name: `auto` takes the fastest means on this machine.
        With `exact` everything is computed in float32, as an exported model does.
        """
        return self._runner.embedding(device, "float32" if exact else precision)

    def onnx(self, int8: bool = False, tuned: EncoderModule | None = None) -> OnnxModel | None:
        """The graph from `pixels` (floats from 0 to 255, at the spec's size) to `features`.

        None where it could only be had by tracing a module. `int8` allows products in 8 bits, for ONNX
        Runtime alone. The weights of `tuned`, which has no LoRA layers, replace the encoder's.
        """
        return None

    def embed_text(self, texts: Sequence[str]) -> Tensor:
        """A float32 vector of length 1 for each text."""
        raise self._reads_no_text()

    @property
    def text_scale(self) -> float:
        """The factor that turns the cosine between an image and a text into a logit."""
        raise self._reads_no_text()

    @cached_property
    def _runner(self) -> Runner:
        from ssal_cli.encoders.runner import Runner

        return Runner(self)

    def _seeded_build(self, drop_path: float = 0, seed: int = 0) -> EncoderModule:
        from ssal_cli.encoders.module import seeded

        with seeded(seed):
            return self.build(drop_path)

    def _name_in_key(self) -> str:
        return self.spec.name

    def _load_weights_file(self, body: torch.nn.Module) -> None:
        """timm's reader unpickles tensors alone."""
        from timm.models import load_checkpoint

        try:
            load_checkpoint(body, self.spec.weights)
        except Exception as error:  # Anything from the file's reader or the model.
            raise self._wrong_file(error) from None

    def _wrong_file(self, error: Exception) -> UsageError:
        spec = self.spec
        return UsageError(f"{spec.weights} does not hold plain weights of {spec.name}: {str(error)[:300]}")

    def _wrong_size(self, reason: object) -> UsageError:
        return UsageError(f"{self.spec.name} cannot take images of {self.spec.size} pixels: {reason}")

    def _reads_no_text(self) -> UsageError:
        return UsageError(f"{self.spec.name} cannot read text. timm/ViT-B-16-SigLIP2 is one that can.")
