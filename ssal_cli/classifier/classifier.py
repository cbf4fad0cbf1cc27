"""A trained model."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from typing import Self

import numpy as np
import torch
from safetensors.torch import load, save
from torch import Tensor
from torch.nn.utils import parametrize

from ssal_cli.classifier.description import Description
from ssal_cli.classifier.network import load_trained_state
from ssal_cli.classifier.network_head import NetworkHead
from ssal_cli.classifier.prediction import Prediction
from ssal_cli.common.errors import SsalError, UsageError
from ssal_cli.compute.devices import pick_precision
from ssal_cli.compute.frozen import frozen
from ssal_cli.encoders import open_encoder
from ssal_cli.encoders.base import Embed, Encoder
from ssal_cli.encoders.lora import add_lora
from ssal_cli.encoders.module import EncoderModule
from ssal_cli.learner import QuickHead

TUNED = "encoder."
BLOCK = 4096
"""Rows that go through the head at a time."""


class Classifier:
    """An encoder and a head. It saves, loads and predicts without the method that trained it."""

    def __init__(
        self, description: Description, head: QuickHead | NetworkHead, tuned: Mapping[str, Tensor] = {}
    ) -> None:
        """`tuned` holds those of the encoder's tensors that training has changed."""
        self.description, self.head, self._tuned = description, head.eval(), tuned

    @classmethod
    def load(cls, description: Description, weights: bytes) -> Self:
        """From a description and what `weights()` gave. The encoder is loaded only when it is needed."""
        tensors = load(weights)
        tuned = {name.removeprefix(TUNED): each for name, each in tensors.items() if name.startswith(TUNED)}
        kind = QuickHead if description.head == "quick" else NetworkHead
        return cls(description, kind.from_tensors(tensors), tuned)

    def weights(self) -> bytes:
        """As safetensors. A frozen encoder's are not among them."""
        head = self.head.tensors() if isinstance(self.head, NetworkHead) else self.head.state_dict()
        tensors = head | {TUNED + name: value for name, value in self._tuned.items()}
        return save({name: value.detach().cpu().contiguous() for name, value in tensors.items()})

    @property
    def classes(self) -> list[str]:
        return self.description.classes

    @cached_property
    def encoder(self) -> Encoder:
        """As it was before any tuning."""
        images = self.description.images
        if images is None:
            raise UsageError("This model takes ready-made features, not images.")
        encoder = open_encoder(images.encoder)
        if images.weights_id not in (None, encoder.weights_id):
            raise SsalError(
                f"The weights of {images.encoder.name} ({images.encoder.weights}) are not those that the "
                "model was trained with. Put those back, or run `ssal train` again."
            )
        return encoder

    def encoder_module(self, merged: bool = True) -> EncoderModule:
        """A new copy in torch, with its tuning. `merged` adds LoRA's layers into the weights."""
        module, images = self.encoder.load(), self.description.images
        if images and images.tuning == "lora":
            add_lora(module.body, images.lora_rank)
        if self._tuned:
            load_trained_state(module, dict(self._tuned))
        for layer in list(module.modules()):
            if merged and parametrize.is_parametrized(layer):
                parametrize.remove_parametrizations(layer, "weight")
        return module.eval()

    @contextmanager
    def embedding(self, device: torch.device, exact: bool = False) -> Iterator[Embed]:
        """The features that the head takes, as fast as the device allows, or if `exact` in float32."""
        if not self._tuned:
            with self.encoder.embedding(device, exact=exact) as embed:
                yield embed
            return
        module = self.encoder_module().to(device)
        module.body.to(torch.float32 if exact else pick_precision(device))
        with frozen(module) as embed:
            yield embed

    @torch.no_grad()
    def classify(self, features: Iterable[Tensor]) -> Prediction:
        """From batches of features, on any device."""
        logits, novelty = [np.empty((0, len(self.classes)), np.float32)], [np.empty(0, np.float32)]
        for batch in features:
            for block in batch.split(BLOCK):
                output = self.head.to(block.device)(block)
                logits.append(output.logits.cpu().numpy())
                novelty.append(output.novelty.cpu().numpy())
        return Prediction.by_class(self.classes, np.concatenate(logits), np.concatenate(novelty))
