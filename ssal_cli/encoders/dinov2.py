"""DINOv2, the default encoder: timm's model for training, and a graph of our own for embedding."""

from __future__ import annotations

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ssal_cli.common.errors import UsageError
from ssal_cli.encoders import balance, hub, positions
from ssal_cli.encoders.hub import HubFile
from ssal_cli.encoders.pixels import IMAGENET_DEVIATION, IMAGENET_MEAN
from ssal_cli.encoders.spec import PRETRAINED, RANDOM, EncoderSpec
from ssal_cli.encoders.timm_models import SAFE_WEIGHTS, TimmEncoder
from ssal_cli.encoders.weights import Weights

if TYPE_CHECKING:
    from ssal_cli.encoders.graph import OnnxModel
    from ssal_cli.encoders.module import EncoderModule

PATCH, TAG = 14, ".lvd142m"


class Release(NamedTuple):
    architecture: str
    width: int
    depth: int
    file_size: int


RELEASES = [
    Release("vit_small_patch14_dinov2", 384, 12, 88_240_510),
    Release("vit_base_patch14_dinov2", 768, 12, 346_334_872),
    Release("vit_large_patch14_dinov2", 1024, 24, 1_217_502_758),
]


def release_of(name: str) -> Release | None:
    architecture = name.removeprefix("timm/").removesuffix(TAG)
    return next((release for release in RELEASES if release.architecture == architecture), None)


class Dinov2(TimmEncoder):
    def __init__(self, spec: EncoderSpec) -> None:
        super().__init__(spec)
        release = release_of(spec.name)
        assert release
        self._release = release

    @cached_property
    def width(self) -> int:
        return self._release.width

    @property
    def native_size(self) -> None:
        """It was last trained at 518 pixels, but the presets know what is worth the time."""
        return None

    @property
    def download_bytes(self) -> int | None:
        return hub.missing_bytes(self._usual_file()) if self.spec.weights == PRETRAINED else 0

    def fetch(self) -> None:
        if self._weights is None:  # Finding that out downloads them.
            super().fetch()

    def onnx(self, int8: bool = False, tuned: EncoderModule | None = None) -> OnnxModel | None:
        if self.spec.size < PATCH:
            raise self._wrong_size(f"a patch has {PATCH}.")
        if tuned is not None:
            state = tuned.body.state_dict()
            return self._graph(lambda name: state[name].numpy(), state["pos_embed"].numpy(), int8, tuned=True)
        if self._weights is None:
            return None
        if self.spec.fitted:
            table = self._fitted_positions()
        else:
            table = positions.resampled(self._weights("pos_embed"), 1, self.spec.size // PATCH)
        return self._graph(self._weights, table, int8, tuned=False)

    def _usual_file(self) -> HubFile:
        return HubFile(f"timm/{self._release.architecture}{TAG}", SAFE_WEIGHTS, self._release.file_size)

    @cached_property
    def _pretrained_file(self) -> Path:
        return self._usual_file().fetch()

    @cached_property
    def _weights(self) -> Weights | None:
        """A user's file in another format or layout is left to timm, which converts or refuses it."""
        if self.spec.weights == RANDOM:
            return None
        file = self.spec.weights_file
        weights = Weights(Path(file), self._wrong_file) if file else Weights(self._pretrained_file)
        try:
            dtype, shape = weights.kind(f"blocks.{self._release.depth - 1}.ls2.gamma")
        except UsageError:
            return None
        foreign = {"mask_token", "register_tokens", "reg_token"} & set(weights.names())
        return weights if dtype in ("F32", "F16") and shape == [self.width] and not foreign else None

    def _graph(self, weights: balance.Read, table: np.ndarray, int8: bool, tuned: bool) -> OnnxModel:
        from ssal_cli.encoders.graph import PIXELS, Graph
        from ssal_cli.encoders.transformer import EVERY_LAYER, Transformer

        graph, by_token = Graph("dinov2", int8), EVERY_LAYER
        ranges = balance.ranges_of(self._release.architecture) if self.spec.weights == PRETRAINED else None
        if int8 and ranges is not None:
            weights = balance.balanced(weights, ranges)
            by_token = EVERY_LAYER if tuned else ("fc2",)  # As published, only its inputs have huge tokens.
        layers = Transformer(graph, weights, table.shape[1], layer_scale=True, by_token=by_token)
        patches = layers.patches(graph.standardize(PIXELS, IMAGENET_MEAN, IMAGENET_DEVIATION))
        # The class token is a constant, so it is added to an empty first token with its position.
        table = np.concatenate([table[:, :1] + weights("cls_token"), table[:, 1:]], 1)
        tokens = graph.node("Add", graph.node("Pad", patches, np.array([0, 1, 0, 0, 0, 0])), table)
        return graph.encoder(self.spec.size, layers.blocks(tokens, self._release.depth, only=0), self.width)
