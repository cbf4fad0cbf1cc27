"""The contract of an encoder."""

import re
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from ssal_cli.common.cache import remembered_array
from ssal_cli.common.errors import UsageError
from ssal_cli.compute.devices import pick_precision
from ssal_cli.compute.frozen import frozen
from ssal_cli.encoders.identity import file_identity
from ssal_cli.encoders.module import EncoderModule, at_size
from ssal_cli.encoders.spec import RANDOM, EncoderSpec

if TYPE_CHECKING:
    import onnx

CPU = torch.device("cpu")
LONGEST_NAME = 120
"""Of the name in a key, which has to fit a file's name."""

Embed = Callable[[Tensor], Tensor]
"""From N x 3 x s x s pixels between 0 and 255 to N float32 features."""


class Encoder(ABC):
    """A network that gives one vector for an image. Creating one loads nothing.

    A subclass writes `build` and `pretrained_identity`. An instance keeps what it has loaded for
    embedding, so hold on to it, and several threads may embed with it at once.
    """

    trainable = True
    """Whether `load` gives a module that LoRA or full tuning can train."""
    reads_text = False
    """Whether `embed_text` gives vectors that can be compared with those of images."""

    def __init__(self, spec: EncoderSpec) -> None:
        self.spec = spec
        self._loading = threading.RLock()
        self._frozen_modules: dict[tuple[torch.device, torch.dtype], EncoderModule] = {}

    @abstractmethod
    def build(self, drop_path: float) -> EncoderModule:
        """A new module on the CPU, with the weights that the spec names. torch's generator is seeded."""

    @abstractmethod
    def pretrained_identity(self) -> str:
        """A few letters and digits that change whenever the pretrained weights do."""

    @cached_property
    def key(self) -> str:
        """The same for encoders that give the same features, and fit to be a file's name.

        Pretrained weights that are not on this machine are downloaded, since only they tell what they are.
        """
        name = re.sub(r"[^\w.+-]", "--", self._name_in_key(), flags=re.ASCII)[-LONGEST_NAME:]
        fitted = "-fitted" if self.spec.fitted else ""
        return f"{name}-{self.spec.size}px{fitted}-{self._identity()}"

    @property
    def weights_id(self) -> str:
        """The part of the key that changes with the weights."""
        return self._identity()

    @cached_property
    def width(self) -> int:
        """The length of a feature vector."""
        return int(remembered_array(f"encoders/{self.key}.npz", lambda: np.array(self._measure_width())))

    @property
    def native_size(self) -> int | None:
        """The image size to use when the user names none, or None to leave that to the preset."""
        return None

    @property
    def download_bytes(self) -> int | None:
        """What `fetch` still has to download, or None if that is unknown."""
        return 0

    def fetch(self) -> None:
        """Download all that this encoder needs, so that it works without a connection from then on."""
        self._seeded_build()

    def load(self, drop_path: float = 0, seed: int = 0, device: torch.device = CPU) -> EncoderModule:
        """A new module on the CPU, to train or export. `device` does any work that is needed only once."""
        return self._seeded_build(drop_path, seed)

    @contextmanager
    def embedding(
        self, device: torch.device = CPU, precision: str = "auto", exact: bool = False
    ) -> Iterator[Embed]:
        """A function from square images of any size to their features, which it returns on the host.

        `precision` is the setting of that name: `auto` takes the fastest means on this machine.
        With `exact` everything is computed in float32, as an exported model does.
        """
        with self._embedding(device, "float32" if exact else precision) as embed:
            yield lambda pixels: embed(at_size(pixels.to(device), self.spec.size)).cpu()

    def onnx(self) -> "onnx.ModelProto | None":
        """The float32 graph from `pixels` (floats from 0 to 255, at the spec's size) to `features`.

        None where it could only be had by tracing the module that `load` gives.
        """
        return None

    def embed_text(self, texts: Sequence[str]) -> Tensor:
        """A float32 vector of length 1 for each text."""
        raise self._reads_no_text()

    @property
    def text_scale(self) -> float:
        """The factor that turns the cosine between an image and a text into a logit."""
        raise self._reads_no_text()

    def _embedding(self, device: torch.device, precision: str) -> AbstractContextManager[Embed]:
        """As `embedding`, for floats on the device that already have the spec's size."""
        dtype = pick_precision(device, precision)
        with self._loading:
            if (device, dtype) not in self._frozen_modules:
                module = self.load(device=device).to(device)
                module.body.to(dtype)
                self._frozen_modules[device, dtype] = module
        return frozen(self._frozen_modules[device, dtype])

    def _seeded_build(self, drop_path: float = 0, seed: int = 0) -> EncoderModule:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            return self.build(drop_path)

    def _measure_width(self) -> int:
        return self._seeded_build().width

    def _name_in_key(self) -> str:
        return self.spec.name

    def _identity(self) -> str:
        if self.spec.weights_file:
            return file_identity(Path(self.spec.weights_file))
        return RANDOM if self.spec.weights == RANDOM else self.pretrained_identity()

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

    def _reads_no_text(self) -> UsageError:
        return UsageError(f"{self.spec.name} cannot read text. timm/ViT-B-16-SigLIP2 is one that can.")
