"""Any of timm's models."""

from __future__ import annotations

import inspect
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ssal_cli.common.cache import remembered_array
from ssal_cli.common.errors import SsalError, UsageError, unknown
from ssal_cli.common.progress import note
from ssal_cli.encoders import hub, positions
from ssal_cli.encoders.base import Encoder
from ssal_cli.encoders.hub import HubFile
from ssal_cli.encoders.identity import text_identity
from ssal_cli.encoders.spec import FULL_SIZE, PRETRAINED, RANDOM

if TYPE_CHECKING:
    import torch

    from ssal_cli.encoders.module import EncoderModule

SAFE_WEIGHTS, PICKLED_WEIGHTS = "model.safetensors", "pytorch_model.bin"
"""timm reads the second with torch's `weights_only`."""


class TimmEncoder(Encoder):
    """Named as timm names it, as `timm/NAME`, or as another hub repository or folder in timm's format."""

    half_precision = takes_any_size = always_at_hand = True

    @property
    def native_size(self) -> int | None:
        """Remembered, since importing timm takes seconds."""

        def published() -> np.ndarray:
            return np.array(self._outline().pretrained_cfg["input_size"][-1])

        if self.spec.weights == RANDOM:
            return None
        if self.timm_name.startswith("local-dir:"):
            return int(published())
        return int(remembered_array(f"encoders/size-{text_identity(self.timm_name)}.npz", published))

    @property
    def timm_name(self) -> str:
        name = self.spec.name
        if ":" in name or "/" not in name:
            return name
        if Path(name).is_dir():
            return f"local-dir:{name}"
        return name.removeprefix("timm/") if name.startswith("timm/") else f"hf-hub:{name}"

    @property
    def download_bytes(self) -> int | None:
        if self.spec.weights != PRETRAINED or self.timm_name.startswith("local-dir:"):
            return 0
        return hub.missing_bytes(self._usual_file())

    def pretrained_identity(self) -> str:
        file = self._pretrained_file
        # The few weights that are not on the hub have a checksum or a release in their address.
        return hub.identity_of(file) if file else text_identity(str(self._published_config().url))

    def build(self, drop_path: float) -> EncoderModule:
        from ssal_cli.encoders.module import EncoderModule

        model = self._create(drop_path)
        config = model.pretrained_cfg
        try:
            return EncoderModule(model, self.spec.size, config["mean"], config["std"], channels_last=True)
        except (AssertionError, RuntimeError) as error:
            raise self._wrong_size(error) from None

    def load(self, drop_path: float = 0, seed: int = 0, device: torch.device | None = None) -> EncoderModule:
        import torch

        from ssal_cli.encoders.module import is_plain_transformer

        module = super().load(drop_path, seed, device)
        if self.spec.fitted and is_plain_transformer(module.body):
            module.body.get_parameter("pos_embed").data = torch.from_numpy(self._fitted_positions(device))
        return module

    def fit_positions(self, device: torch.device | None = None) -> np.ndarray:
        """The position table for the spec's size, computed afresh. It takes minutes on a CPU."""
        import torch

        from ssal_cli.encoders.position_fit import fit_positions

        def at(size: int) -> EncoderModule:
            return type(self)(self.spec.model_copy(update={"size": size}))._seeded_build()

        small = at(self.spec.size)
        native = small.body.pretrained_cfg["input_size"][-1]  # type: ignore[index]
        published = at(native).body.get_parameter("pos_embed")  # type: ignore[arg-type]
        return fit_positions(small, at(FULL_SIZE), published, device or torch.device("cpu")).numpy()

    def _fitted_positions(self, device: torch.device | None = None) -> np.ndarray:
        return positions.stored_table(self.key, lambda: self.fit_positions(device))

    def _name_in_key(self) -> str:
        return self.spec.name.removeprefix("timm/")

    def _usual_file(self) -> HubFile:
        """Where timm keeps nearly every model that has a tag."""
        _, _, repository = self.timm_name.partition(":")
        return HubFile(repository or f"timm/{self.timm_name}", SAFE_WEIGHTS)

    @cached_property
    def _pretrained_file(self) -> Path | None:
        """timm is handed this very file, so that it cannot fetch newer weights than the key names."""
        source, _, place = self.timm_name.partition(":")
        if source == "local-dir":
            safe = Path(place, SAFE_WEIGHTS)
            return safe if safe.is_file() else Path(place, PICKLED_WEIGHTS)
        if place:
            return hub.first_of(HubFile(place, SAFE_WEIGHTS), HubFile(place, PICKLED_WEIGHTS))
        if cached := self._usual_file().cached():  # Which spares importing timm.
            return cached
        config = self._published_config()
        if not config.hf_hub_id:
            return None
        named = config.hf_hub_filename or PICKLED_WEIGHTS
        safe_name = named.replace("pytorch_model", "model").replace(".bin", ".safetensors")
        return hub.first_of(HubFile(config.hf_hub_id, safe_name), HubFile(config.hf_hub_id, named))

    def _published_config(self) -> Any:
        """timm's record of a model in its own list. A name that is not there is refused."""
        import timm

        name = self.timm_name
        if not timm.is_model(name):
            raise unknown("backbone", name, [*timm.list_models(), "wrn-28-2", "wrn-28-8", "wrn-37-2"])
        try:
            config = timm.get_pretrained_cfg(name)
        except RuntimeError:
            raise unknown("backbone", name, timm.list_pretrained()) from None
        if self.spec.weights == PRETRAINED and not (config and config.has_weights):
            raise UsageError(f"timm has no pretrained weights for {name}. Use --weights FILE.")
        return config

    def _local_name(self) -> str:
        """A name from which timm builds the architecture without a request."""
        source, _, place = self.timm_name.partition(":")
        if not place:
            self._published_config()
        elif source != "local-dir":
            return f"local-dir:{HubFile(place, 'config.json').fetch().parent}"
        return self.timm_name

    def _outline(self) -> Any:
        """The model as published, without any weights."""
        import timm
        import torch

        name = self._local_name()
        try:
            with torch.device("meta"):
                return timm.create_model(name)
        except Exception as error:  # Anything that a folder's description can cause.
            raise UsageError(f"timm cannot build {self.spec.name}: {error}") from None

    def _create(self, drop_path: float) -> Any:
        import timm

        spec, name = self.spec, self._local_name()
        options: dict[str, Any] = {"num_classes": 0, "pretrained": spec.weights != RANDOM}
        if spec.weights != RANDOM:
            if file := spec.weights_file or self._pretrained_file:
                options["pretrained_cfg_overlay"] = {"file": str(file), "source": "", "custom_load": False}
            else:
                note(f"{name} comes from {self._published_config().url}, which is downloaded once.")
        # Only the class says which of these options a model takes.
        accepted = inspect.signature(type(self._outline())).parameters
        wanted = {"img_size": spec.size, "drop_path_rate": drop_path}
        options |= {key: value for key, value in wanted.items() if key in accepted}
        try:
            return timm.create_model(name, **options)
        except Exception as error:  # Anything from the file's reader or the model.
            if spec.weights_file:
                raise self._wrong_file(error) from None
            raise SsalError(f"Could not load {spec.name} at {spec.size} pixels: {error}") from None
