"""The image towers of open_clip's models."""

from functools import cached_property
from pathlib import Path
from typing import Any

from ssal_cli.common.errors import UsageError
from ssal_cli.encoders import hub
from ssal_cli.encoders.base import Encoder
from ssal_cli.encoders.identity import joint_identity, text_identity
from ssal_cli.encoders.module import EncoderModule
from ssal_cli.encoders.repository import Repository, library
from ssal_cli.encoders.spec import PRETRAINED, RANDOM, EncoderSpec

WEIGHTS = ("open_clip_model.safetensors", "open_clip_pytorch_model.bin")
TOWER = "visual."
USUAL_SIZE = 224
NO_TEXT = {"context_length": 1, "vocab_size": 1, "width": 1, "heads": 1, "layers": 1}
"""The published text tower is large, and building one may download another model."""


class OpenClipEncoder(Encoder):
    half_precision = always_at_hand = True

    def __init__(self, spec: EncoderSpec) -> None:
        super().__init__(spec)
        self._repository = Repository(spec.name)
        self._config = self._repository.config("open_clip_config.json")
        if "vision_cfg" not in self._config.get("model_cfg", {}):
            raise UsageError(f"The open_clip_config.json of {spec.name} describes no image tower.")

    @property
    def native_size(self) -> int:
        size = self._config["model_cfg"]["vision_cfg"].get("image_size", USUAL_SIZE)
        return size if isinstance(size, int) else size[0]

    @property
    def download_bytes(self) -> int | None:
        return self._repository.missing_bytes(*WEIGHTS) if self.spec.weights == PRETRAINED else 0

    def pretrained_identity(self) -> str:
        return joint_identity([text_identity(repr(self._config)), hub.identity_of(self._file)])

    def build(self, drop_path: float) -> EncoderModule:
        if self.spec.size != self.native_size:
            raise self._wrong_size(f"use --image-size {self.native_size}.")
        open_clip, model = self._library(), self._config["model_cfg"]
        vision = model["vision_cfg"] | {"timm_model_pretrained": False}
        body = open_clip.CLIP(model["embed_dim"], vision, NO_TEXT, model.get("quick_gelu", False)).visual
        if self.spec.weights != RANDOM:
            self._load_tower(body)
        preprocessing = self._config.get("preprocess_cfg", {})
        mean = preprocessing.get("mean", open_clip.OPENAI_DATASET_MEAN)
        return EncoderModule(
            body, self.spec.size, mean, preprocessing.get("std", open_clip.OPENAI_DATASET_STD)
        )

    @cached_property
    def _file(self) -> Path:
        self._library()  # Before a long download.
        return Path(self.spec.weights_file or self._repository.first_of(*WEIGHTS))

    def _library(self) -> Any:
        return library("open_clip", "open-clip", self.spec.name)

    def _load_tower(self, body: Any) -> None:
        from timm.models import load_state_dict  # It unpickles tensors alone.

        file = self._file
        try:
            state = load_state_dict(str(file))
            body.load_state_dict({name: state[TOWER + name] for name in body.state_dict()})
        except Exception as error:  # Anything from the file's reader or the model.
            raise UsageError(
                f"{file} does not hold the weights of {self.spec.name}: {error!r:.300}"
            ) from None
