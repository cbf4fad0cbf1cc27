"""A catalog's images under one encoder, as the tensors that training and selection work on."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import torch
from torch import Tensor

from ssal_cli.classifier.classifier import Classifier
from ssal_cli.common.cache import remembered_array
from ssal_cli.compute.devices import pick_device, pick_embedding_device
from ssal_cli.data.augment import Augment, AugmentConfig
from ssal_cli.data.images import Images
from ssal_cli.encoders.base import Encoder
from ssal_cli.features.cached import CachedFeatures
from ssal_cli.features.store import Features, ReadyFeatures
from ssal_cli.learner import Learner
from ssal_cli.project.catalog import Catalog
from ssal_cli.project.state import State
from ssal_cli.sources.decode import Decoding
from ssal_cli.sources.scan import stored_decoding
from ssal_cli.training.config import TrainConfig


@dataclass
class Encoded:
    """Nothing is loaded before it is asked for, and then it is kept."""

    catalog: Catalog
    encoder: Encoder | None
    """None for ready-made features, as is `decoding`."""
    decoding: Decoding | None
    device: torch.device
    precision: str = "auto"
    augment: AugmentConfig = field(default_factory=AugmentConfig)
    embeds_on: torch.device | None = None
    """Where that is not `device`: Apple's GPU embeds, and computes nothing else."""
    _remembered: dict[str, Tensor] = field(default_factory=dict)

    @classmethod
    def for_settings(cls, catalog: Catalog, state: State, config: TrainConfig) -> Self:
        device = pick_device(config.device)
        if state.side is None:
            return cls(catalog, None, None, device, config.precision)
        decoding = stored_decoding(state.side, state.white, config.image_size)
        return cls(
            catalog,
            config.encoder,
            decoding,
            device,
            config.precision,
            config.augment,
            pick_embedding_device(config.device),
        )

    @classmethod
    def for_model(cls, catalog: Catalog, classifier: Classifier, device: torch.device) -> Self:
        """Under the model's encoder as it was before any tuning."""
        images = classifier.description.images
        if images is None:
            return cls(catalog, None, None, device)
        return cls(catalog, classifier.encoder, images.decoding, device)

    @cached_property
    def images(self) -> Images | None:
        return Images(self.catalog.digests, self.catalog.read, self.decoding) if self.decoding else None

    @cached_property
    def features(self) -> Features:
        if self.images is None or self.encoder is None:
            return ReadyFeatures(self.catalog.features)
        return CachedFeatures(
            self.images, self.encoder, Augment(self.augment), self.embeds_on or self.device, self.precision
        )

    @cached_property
    def learner(self) -> Learner:
        return Learner(self._plain().to(self.device), self.remember)

    @cached_property
    def width(self) -> int:
        return self.encoder.width if self.encoder else self._plain().shape[1]

    def _plain(self) -> Tensor:
        features = self.features.plain()
        self.width = features.shape[1]  # So that ready-made features are not read again for it.
        return features

    def remember(self, name: str, compute: Callable[[], Tensor]) -> Tensor:
        """Keep a tensor that depends on these images' frozen features alone, in memory and in the cache."""
        if name not in self._remembered:
            origin = (
                f"{self.encoder.key}-{self.decoding.name}" if self.encoder and self.decoding else "ready-made"
            )
            key = hashlib.sha256(f"{origin} {name}".encode() + self.catalog.digests.tobytes()).hexdigest()[
                :32
            ]
            array = remembered_array(f"graphs/{key}.npz", lambda: compute().cpu().numpy())
            self._remembered[name] = torch.from_numpy(array).to(self.device)
        return self._remembered[name]
