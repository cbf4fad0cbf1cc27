"""A trained model."""

import copy
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager, suppress
from functools import cached_property
from typing import Self

import numpy as np
import torch
from safetensors.torch import load, save
from torch import Tensor, nn

from ssal_cli.classifier.description import ENCODER_GRAPH, HEAD_GRAPH, Description, ImageInput
from ssal_cli.classifier.graphs import Graphs, without_weights
from ssal_cli.classifier.network import load_trained_state
from ssal_cli.classifier.network_head import NetworkHead
from ssal_cli.classifier.prediction import Prediction
from ssal_cli.classifier.tracing import NotTraceable, traced
from ssal_cli.common.errors import UsageError
from ssal_cli.common.progress import warn
from ssal_cli.encoders.base import Encoder
from ssal_cli.encoders.graph import PIXELS, OnnxModel
from ssal_cli.encoders.lora import add_lora, merge_lora
from ssal_cli.encoders.module import EncoderModule
from ssal_cli.encoders.onnx_file import StoredGraph
from ssal_cli.encoders.runner import Embed, Runner
from ssal_cli.learner import QuickHead

TUNED = "encoder."
BLOCK = 4096
"""Rows that go through the head at a time."""
EXAMPLES = 5
"""Inputs that a graph is traced and checked with."""


class Classifier:
    """An encoder and a head. It saves, loads and predicts without the code that trained it."""

    def __init__(
        self,
        description: Description,
        head: QuickHead | NetworkHead,
        tuned: Mapping[str, Tensor] = {},
        kept_graph: bytes | None = None,
    ) -> None:
        """`tuned` holds those of the encoder's tensors that training has changed."""
        self.description, self.head = description, head.eval()
        self._tuned, self._kept_graph = tuned, kept_graph

    @classmethod
    def load(cls, description: Description, weights: bytes) -> Self:
        """From a description and what `weights()` gave. The encoder is loaded only when it is needed."""
        tensors = load(weights)
        tensors.pop(HEAD_GRAPH, None)
        graph = tensors.pop(ENCODER_GRAPH).numpy().tobytes() if ENCODER_GRAPH in tensors else None
        tuned = {name.removeprefix(TUNED): tensors.pop(name) for name in [*tensors] if name.startswith(TUNED)}
        kind = QuickHead if description.head == "quick" else NetworkHead
        return cls(description, kind.from_tensors(tensors), tuned, graph)

    def weights(self) -> bytes:
        """As safetensors: the head with its graph, any tuning, and the graph of a user's own encoder."""
        head = self.head.tensors() if isinstance(self.head, NetworkHead) else self.head.state_dict()
        tensors = head | {TUNED + name: value for name, value in self._tuned.items()}
        with suppress(NotTraceable):  # `predict` then takes the head in torch, and `export` says why not.
            stored = {f"{owner}{name}": name for name in head for owner in ("head.", "head.network.")}
            tensors[HEAD_GRAPH] = _as_tensor(without_weights(self._head_graph(), stored))
        if self.description.images and not self.encoder.always_at_hand:
            try:
                tensors[ENCODER_GRAPH] = _as_tensor(self._encoder_graph().whole().SerializeToString())
            except NotTraceable as error:
                warn(f"{error} So it will need the code of {self.encoder.spec.name} to predict.")
        return save({name: value.detach().cpu().contiguous() for name, value in tensors.items()})

    @property
    def classes(self) -> list[str]:
        return self.description.classes

    @cached_property
    def encoder(self) -> Encoder:
        """As it was before any tuning. If it is gone or has changed, a frozen one's graph stands in."""
        if self.description.tuned and not self.has_module:
            return self._images.open_encoder()  # Which says what is wrong.
        return self._at_hand

    @property
    def has_module(self) -> bool:
        """Whether `encoder_module` works."""
        return self._at_hand.trainable

    def encoder_module(self, merged: bool = True) -> EncoderModule:
        """A new copy in torch, with its tuning. `merged` adds LoRA's layers into the weights."""
        module = self.encoder.load()
        if self._images.tuning == "lora":
            add_lora(module.body, self._images.lora_rank)
        if self._tuned:
            load_trained_state(module, dict(self._tuned))
        return merge_lora(module) if merged and self._images.tuning == "lora" else module.eval()

    def embedding(self, device: torch.device, exact: bool = False) -> AbstractContextManager[Embed]:
        """The features that the head takes, as fast as the device allows, or if `exact` in float32."""
        return self._runner.embedding(device, "float32" if exact else "auto")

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

    def graphs(self) -> Graphs:
        """What has no graph yet is traced."""
        return Graphs(
            self.description, self._encoder_graph() if self.description.images else None, self._head_graph()
        )

    @property
    def _images(self) -> ImageInput:
        if self.description.images is None:
            raise UsageError("This model takes ready-made features, not images.")
        return self.description.images

    @cached_property
    def _at_hand(self) -> Encoder:
        """The encoder itself, or failing that the graph that the model has kept, with the tuning in it."""
        images = self._images
        try:
            return images.open_encoder()
        except Exception:  # A user's code may fail in any way, such as for a file that it reads.
            if self._kept_graph is None or images.weights_id is None:
                raise
        graph = OnnxModel.from_bytes(self._kept_graph)
        return StoredGraph(images.encoder, graph, images.weights_id, self.description.width)

    @cached_property
    def _tuned_module(self) -> EncoderModule | None:
        return self.encoder_module() if self._tuned and self.has_module else None

    @cached_property
    def _runner(self) -> Runner:
        return Runner(self._at_hand, self._tuned_module)

    def _encoder_graph(self) -> OnnxModel:
        if self._kept_graph:
            return OnnxModel.from_bytes(self._kept_graph)
        size = self._images.encoder.size
        return self.encoder.onnx(tuned=self._tuned_module) or traced(
            self._tuned_module or self.encoder_module(), 255 * _examples(3, size, size), PIXELS, ["features"]
        )

    def _head_graph(self) -> OnnxModel:
        head = _LogitsAndNovelty(copy.deepcopy(self.head).cpu())
        return traced(head, _examples(self.description.width) - 0.5, "features", ["logits", "novelty"])


class _LogitsAndNovelty(nn.Module):
    def __init__(self, head: nn.Module) -> None:
        super().__init__()
        self.head = head

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        output = self.head(features)
        return output.logits, output.novelty


def _examples(*shape: int) -> Tensor:
    return torch.rand(EXAMPLES, *shape, generator=torch.Generator().manual_seed(0))


def _as_tensor(content: bytes) -> Tensor:
    return torch.frombuffer(bytearray(content), dtype=torch.uint8)
