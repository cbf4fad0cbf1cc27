"""Encoders from a user's code: a plug-in, or a module in a notebook."""

import copy
from collections.abc import Callable
from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn

from ssal_cli.common.errors import UsageError
from ssal_cli.common.plugins import Registry
from ssal_cli.encoders.base import Encoder
from ssal_cli.encoders.identity import module_identity
from ssal_cli.encoders.module import EncoderModule, seeded
from ssal_cli.encoders.pixels import IMAGENET_DEVIATION, IMAGENET_MEAN
from ssal_cli.encoders.spec import IN_MEMORY, EncoderSpec

_in_memory: dict[str, nn.Module] = {}


def name_for(module: object) -> str:
    """A backbone's name for a copy of the module as it is now. It holds until this process ends."""
    if not isinstance(module, nn.Module):
        raise UsageError(f"A backbone is given as a name, a class or a torch module, not as {module!r:.80}.")
    name = f"{IN_MEMORY}{type(module).__name__}-{module_identity(module)}"
    if name not in _in_memory:
        _in_memory[name] = copy.deepcopy(module).cpu()
    return name


def open_own(spec: EncoderSpec, registry: Registry) -> Encoder:
    """The name stands for a subclass of `Encoder`, a module, or a class or function that makes a module."""
    if spec.name.startswith(IN_MEMORY) and spec.name not in _in_memory:
        raise UsageError(
            f"The backbone {spec.name} was an object in another Python process. Pass it again there, "
            "or name another --backbone."
        )
    found: Any = _in_memory[spec.name] if spec.name in _in_memory else registry.load(spec.name)
    if isinstance(found, type) and issubclass(found, Encoder):
        return found(spec)
    return ModuleEncoder(spec, (lambda: copy.deepcopy(found)) if isinstance(found, nn.Module) else found)


class Pooled(nn.Module):
    """Takes the mean of a map's places or a sequence's tokens, so that a network need not end in a vector."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network
        # A module's device and type are read from its first parameter, and a network may have none.
        self.marker = nn.Parameter(torch.zeros(1), requires_grad=False)

    def forward(self, images: Tensor) -> Tensor:
        output = self.network(images)
        if not (isinstance(output, Tensor) and 2 <= output.ndim <= 4):
            raise TypeError("it must return one tensor, with a vector, tokens or a map for each image")
        if output.ndim == 2:
            return output
        return output.mean(1) if output.ndim == 3 else output.mean((2, 3))


class ModuleEncoder(Encoder):
    """The module's attributes `mean`, `std` and `image_size`, or timm's config, say what it takes."""

    def __init__(self, spec: EncoderSpec, make: Callable[[], nn.Module]) -> None:
        super().__init__(spec)
        self._make = make

    @cached_property
    def weights_id(self) -> str:
        """Whatever the setting `weights` says, the code counts too."""
        return module_identity(self._network)

    @property
    def native_size(self) -> int | None:
        size = getattr(self._network, "image_size", None) or self._timm_config.get("input_size", [None])[-1]
        return size if isinstance(size, int) else None

    def build(self, drop_path: float) -> EncoderModule:
        mean, deviation = self._statistic("mean", IMAGENET_MEAN), self._statistic("std", IMAGENET_DEVIATION)
        network = copy.deepcopy(self._network).requires_grad_()
        try:
            return EncoderModule(Pooled(network), self.spec.size, mean, deviation)
        except Exception as error:  # The user's code.
            raise self._wrong_size(error) from error

    @cached_property
    def _network(self) -> nn.Module:
        try:
            with seeded(0):
                network = self._make()
        except TypeError as error:
            raise UsageError(
                f"The backbone {self.spec.name} cannot be called without arguments: {error}"
            ) from error
        if not isinstance(network, nn.Module):
            raise UsageError(
                f"{self.spec.name} is no encoder: it gives a {type(network).__name__}, not a module."
            )
        if self.spec.weights_file:
            self._load_weights_file(network)
        return network.float().cpu()

    @property
    def _timm_config(self) -> dict[str, Any]:
        return getattr(self._network, "pretrained_cfg", {})

    def _statistic(self, name: str, usual: tuple[float, ...]) -> tuple[float, ...]:
        """A buffer of that name is the module's own business."""
        given = getattr(self._network, name, None)
        return tuple(given if isinstance(given, tuple | list) else self._timm_config.get(name, usual))
