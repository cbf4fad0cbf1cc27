"""Vision models of the transformers library, and the image towers of its text-image models."""

import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from torch import Tensor, nn

from ssal_cli.common.errors import UsageError
from ssal_cli.encoders import hub
from ssal_cli.encoders.base import Encoder
from ssal_cli.encoders.identity import joint_identity, text_identity
from ssal_cli.encoders.module import EncoderModule
from ssal_cli.encoders.pixels import IMAGENET_DEVIATION, IMAGENET_MEAN
from ssal_cli.encoders.repository import Repository, library
from ssal_cli.encoders.spec import PRETRAINED, EncoderSpec

INDEX = "model.safetensors.index.json"
WEIGHTS = ("model.safetensors", INDEX, "pytorch_model.bin")
"""transformers reads the last with torch's `weights_only`."""


class ImageFeatures(nn.Module):
    """What `get_image_features` gives, or else the pooled output, or without a pooler the first token."""

    def __init__(self, model: Any, has_pooler: bool) -> None:
        super().__init__()
        self.model, self._has_pooler = model, has_pooler
        self._method = "get_image_features" if hasattr(model, "get_image_features") else "forward"
        accepted = inspect.signature(getattr(model, self._method)).parameters
        self._options = {"interpolate_pos_encoding": True} if "interpolate_pos_encoding" in accepted else {}
        if hasattr(model, "text_model"):
            del model.text_model

    def forward(self, images: Tensor) -> Tensor:
        output = getattr(self.model, self._method)(pixel_values=images, **self._options)
        pooled = output.get("pooler_output") if self._has_pooler else None
        return output.last_hidden_state[:, 0] if pooled is None else pooled.flatten(1)


class TransformersEncoder(Encoder):
    half_precision = always_at_hand = True

    def __init__(self, spec: EncoderSpec) -> None:
        super().__init__(spec)
        self._repository = Repository(spec.name)

    @property
    def native_size(self) -> int | None:
        """What the model's own preprocessing ends with."""
        config = self._preprocessing
        size = config.get("crop_size") if config.get("do_center_crop") else config.get("size")
        return size.get("height", size.get("shortest_edge")) if isinstance(size, dict) else size

    @property
    def download_bytes(self) -> int | None:
        return self._repository.missing_bytes(*WEIGHTS) if self.spec.weights == PRETRAINED else 0

    def pretrained_identity(self) -> str:
        settings = text_identity(repr([self._repository.config("config.json"), self._preprocessing]))
        return joint_identity([settings, *map(hub.identity_of, self._files)])

    def build(self, drop_path: float) -> EncoderModule:
        config = self._preprocessing
        mean, deviation = config.get("image_mean", IMAGENET_MEAN), config.get("image_std", IMAGENET_DEVIATION)
        if not config.get("do_normalize", True):
            mean, deviation = (0.0,) * 3, (1.0,) * 3
        body = self._create(drop_path)
        try:
            return EncoderModule(body, self.spec.size, mean, deviation)
        except Exception as error:  # Anything from a model that takes other sizes, or no images.
            raise self._wrong_size(error) from None

    @cached_property
    def _preprocessing(self) -> dict[str, Any]:
        return self._repository.config("preprocessor_config.json")

    @cached_property
    def _files(self) -> list[Path]:
        self._library()  # Before a long download.
        file = self._repository.first_of(*WEIGHTS)
        if file.name != INDEX:
            return [file]
        shards = sorted(set(self._repository.config(INDEX)["weight_map"].values()))
        return [file, *map(self._repository.first_of, shards)]

    def _library(self) -> Any:
        return library("transformers", "transformers", self.spec.name)

    def _create(self, drop_path: float) -> ImageFeatures:
        transformers, name = self._library(), self.spec.name
        settings = _without_code(self._repository.config("config.json"))
        if settings["model_type"] not in transformers.CONFIG_MAPPING:
            raise UsageError(
                f"transformers has no {settings['model_type']!r}, and ssal runs no code from {name}."
            )
        if "drop_path_rate" in settings:
            settings["drop_path_rate"] = drop_path
        with _quiet(transformers.logging):
            config = transformers.AutoConfig.for_model(**settings)
        if self.spec.weights != PRETRAINED:
            model = transformers.AutoModel.from_config(config, trust_remote_code=False).float()
            if self.spec.weights_file:
                self._load_weights_file(model)
            return ImageFeatures(model, has_pooler=True)
        folder = self._files[0].parent
        try:
            with _quiet(transformers.logging):
                model, loaded = transformers.AutoModel.from_pretrained(
                    folder,
                    config=config,
                    dtype="float32",
                    trust_remote_code=False,
                    local_files_only=True,
                    output_loading_info=True,
                )
        except Exception as error:  # Anything from the file's reader or the model.
            raise UsageError(f"transformers cannot load {name}: {str(error)[:300]}") from None
        # A classifier's file has no pooler, and transformers puts random weights in its place.
        if missing := [key for key in loaded["missing_keys"] if not key.startswith("pooler.")]:
            raise UsageError(f"{name} has no weights for {min(missing)}.")
        return ImageFeatures(model, has_pooler=not loaded["missing_keys"])


def _without_code(config: dict[str, Any]) -> dict[str, Any]:
    """Through these keys a repository could have its own classes, kernels or files loaded."""
    return {
        key: _without_code(value) if isinstance(value, dict) else value
        for key, value in config.items()
        if "_implementation" not in key
        and key not in ("auto_map", "quantization_config", "transformers_weights")
    }


@contextmanager
def _quiet(logging: Any) -> Iterator[None]:
    level, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(level)
        if bars:
            logging.enable_progress_bar()
