"""Backbones by name: any timm model or a wide ResNet."""

import hashlib
import inspect
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from ssal_cli.common.cache import remembered_array
from ssal_cli.common.errors import SsalError, UsageError, unknown
from ssal_cli.encoders import wide_resnet
from ssal_cli.encoders.module import EncoderModule, is_plain_transformer
from ssal_cli.encoders.positions import FULL_SIZE, fit_positions

PRETRAINED, RANDOM = "pretrained", "random"
CPU = torch.device("cpu")


@dataclass(frozen=True)
class Backbone:
    """Names an encoder without loading it, which takes seconds."""

    name: str
    size: int
    weights: str = PRETRAINED
    """`pretrained`, `random` or the path of a file."""
    fitted: bool = False
    """Whether a transformer's position table is fitted to a small size, or only resampled."""

    @cached_property
    def key(self) -> str:
        """The same for backbones that give the same features."""
        weights = self.weights
        if weights not in (PRETRAINED, RANDOM):
            if not Path(weights).is_file():
                raise UsageError(f"There is no weights file {weights}.")
            with Path(weights).open("rb") as file:
                weights = hashlib.file_digest(file, "sha256").hexdigest()[:16]
        size = f"{self.size}px{'-fitted' * self.fitted}"
        return f"{self.name.replace('/', '--').replace(':', '--')}-{size}-{weights}"

    def load(self, drop_path: float = 0, seed: int = 0, device: torch.device = CPU) -> EncoderModule:
        """On the CPU. `device` is where the position table is fitted, if it is not in the cache."""
        encoder = self._published(drop_path, seed)
        if self.fitted and is_plain_transformer(encoder.body):
            table = remembered_array(f"positions/{self.key}.npz", lambda: self._positions(device))
            encoder.body.get_parameter("pos_embed").data = torch.from_numpy(table)
        return encoder

    def _positions(self, device: torch.device) -> np.ndarray:
        small = self._published()
        native = small.body.pretrained_cfg["input_size"][-1]  # type: ignore[index]
        published = replace(self, size=native)._published().body.get_parameter("pos_embed")  # type: ignore[arg-type]
        return fit_positions(small, replace(self, size=FULL_SIZE)._published(), published, device).numpy()

    def _published(self, drop_path: float = 0, seed: int = 0) -> EncoderModule:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            if match := wide_resnet.NAME.fullmatch(self.name):
                body = self._wide_resnet(*map(int, match.groups()))
                return EncoderModule(body, self.size, (0.5,) * 3, (0.25,) * 3)
            model = self._timm_model(drop_path)
            try:
                return EncoderModule(
                    model, self.size, model.pretrained_cfg["mean"], model.pretrained_cfg["std"]
                )
            except (AssertionError, RuntimeError) as error:
                raise UsageError(f"{self.name} cannot take images of {self.size} pixels: {error}") from None

    def _wide_resnet(self, depth: int, widen: int) -> nn.Module:
        body = wide_resnet.WideResNet(depth, widen)
        if self.weights == PRETRAINED:
            raise UsageError(f"{self.name} has no pretrained weights. Use --tune full, or --weights FILE.")
        if self.weights != RANDOM:
            from timm.models import load_checkpoint

            try:
                load_checkpoint(body, self.weights)
            except Exception as error:
                raise self._wrong_file(error) from None
        return body

    def _timm_model(self, drop_path: float) -> Any:
        import timm

        if Path(self.name).is_file():
            raise UsageError(f"Name the architecture too: --backbone NAME --weights {self.name}")
        options: dict[str, Any] = {"num_classes": 0, "pretrained": self.weights != RANDOM}
        if ":" not in self.name:
            if not timm.is_model(self.name):
                raise unknown(
                    "backbone", self.name, [*timm.list_models(), "wrn-28-2", "wrn-28-8", "wrn-37-2"]
                )
            try:
                published = timm.get_pretrained_cfg(self.name)
            except RuntimeError:
                raise unknown("backbone", self.name, timm.list_pretrained()) from None
            if self.weights == PRETRAINED and not (published and published.has_weights):
                raise UsageError(f"timm has no pretrained weights for {self.name}. Use --weights FILE.")
        if self.weights not in (PRETRAINED, RANDOM):
            options["pretrained_cfg_overlay"] = {"file": self.weights, "custom_load": False}
        # Only the class says which of these options a model takes.
        try:
            with torch.device("meta"):
                accepted = inspect.signature(type(timm.create_model(self.name))).parameters
            wanted = {"img_size": self.size, "drop_path_rate": drop_path}
            options |= {key: value for key, value in wanted.items() if key in accepted}
            return timm.create_model(self.name, **options)
        except Exception as error:  # Anything from the hub's client, the file's reader or the model.
            if self.weights not in (PRETRAINED, RANDOM):
                raise self._wrong_file(error) from None
            raise SsalError(
                f"Could not load {self.name} at {self.size} pixels: {error}\n"
                "Without a connection, copy its weights here and pass --weights FILE."
            ) from None

    def _wrong_file(self, error: Exception) -> UsageError:
        return UsageError(f"{self.weights} does not hold plain weights of {self.name}: {str(error)[:300]}")
