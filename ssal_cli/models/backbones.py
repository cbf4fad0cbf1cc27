"""Backbones: any timm model or a wide ResNet, behind the preprocessing that it expects."""

import hashlib
import inspect
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ssal_cli.errors import SsalError, UsageError, unknown
from ssal_cli.models import wide_resnet

PRETRAINED, RANDOM = "pretrained", "random"


class Encoder(nn.Module):
    """Pixels from 0 to 255, of any size, to one feature vector an image."""

    mean: Tensor
    deviation: Tensor

    def __init__(
        self, body: nn.Module, size: int, mean: tuple[float, ...], deviation: tuple[float, ...]
    ) -> None:
        super().__init__()
        self.body, self.size = body.to(memory_format=torch.channels_last), size  # type: ignore[call-overload]
        self.register_buffer("mean", 255 * torch.tensor(mean).view(-1, 1, 1))
        self.register_buffer("deviation", 255 * torch.tensor(deviation).view(-1, 1, 1))
        with torch.no_grad():
            self.width: int = self.eval()(torch.zeros(1, 3, size, size)).shape[1]

    def forward(self, images: Tensor) -> Tensor:
        images = ((images - self.mean) / self.deviation).contiguous(memory_format=torch.channels_last)
        if images.shape[-1] != self.size:
            shrinking = images.shape[-1] > self.size
            images = F.interpolate(images, (self.size, self.size), mode="bicubic", antialias=shrinking)
        return self.body(images.to(next(self.body.parameters()).dtype)).float()


@dataclass(frozen=True)
class Backbone:
    """Names an encoder without loading it, which takes seconds."""

    name: str
    size: int
    weights: str = PRETRAINED
    """`pretrained`, `random` or the path of a file."""

    @cached_property
    def key(self) -> str:
        """The same for backbones that give the same features."""
        weights = self.weights
        if weights not in (PRETRAINED, RANDOM):
            if not Path(weights).is_file():
                raise UsageError(f"There is no weights file {weights}.")
            with Path(weights).open("rb") as file:
                weights = hashlib.file_digest(file, "sha256").hexdigest()[:16]
        return f"{self.name.replace('/', '--').replace(':', '--')}-{self.size}px-{weights}"

    def load(self, drop_path: float = 0, seed: int = 0) -> Encoder:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            if match := wide_resnet.NAME.fullmatch(self.name):
                body = self._wide_resnet(*map(int, match.groups()))
                return Encoder(body, self.size, (0.5,) * 3, (0.25,) * 3)
            model = self._timm_model(drop_path)
            try:
                return Encoder(model, self.size, model.pretrained_cfg["mean"], model.pretrained_cfg["std"])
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
