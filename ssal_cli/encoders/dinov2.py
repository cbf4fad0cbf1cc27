"""DINOv2, the default encoder: timm's model for training, and a graph of our own for embedding."""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import torch
from safetensors import SafetensorError, safe_open

from ssal_cli.common.errors import SsalError, UsageError
from ssal_cli.encoders import hub, positions
from ssal_cli.encoders.base import CPU
from ssal_cli.encoders.hub import HubFile
from ssal_cli.encoders.module import IMAGENET_DEVIATION, IMAGENET_MEAN
from ssal_cli.encoders.runtime import GraphEncoder
from ssal_cli.encoders.spec import PRETRAINED, RANDOM, EncoderSpec
from ssal_cli.encoders.timm_models import SAFE_WEIGHTS, TimmEncoder

if TYPE_CHECKING:
    import onnx

PATCH, TAG = 14, ".lvd142m"


class Release(NamedTuple):
    architecture: str
    width: int
    depth: int
    file_size: int | None


RELEASES = [
    Release("vit_small_patch14_dinov2", 384, 12, 88_240_510),
    Release("vit_base_patch14_dinov2", 768, 12, 346_334_872),
    Release("vit_large_patch14_dinov2", 1024, 24, None),
]


def release_of(name: str) -> Release | None:
    architecture = name.removeprefix("timm/").removesuffix(TAG)
    return next((release for release in RELEASES if release.architecture == architecture), None)


class Dinov2(GraphEncoder, TimmEncoder):
    def __init__(self, spec: EncoderSpec) -> None:
        super().__init__(spec)
        release = release_of(spec.name)
        assert release
        self._release = release

    @property
    def download_bytes(self) -> int | None:
        return hub.missing_bytes(self._usual_file()) if self.spec.weights == PRETRAINED else 0

    def fetch(self) -> None:
        if not self._has_graph:  # Finding that out downloads the weights.
            super().fetch()

    def _measure_width(self) -> int:
        return self._release.width

    def _usual_file(self) -> HubFile:
        return HubFile(f"timm/{self._release.architecture}{TAG}", SAFE_WEIGHTS, self._release.file_size)

    @cached_property
    def _pretrained_file(self) -> Path:
        return self._usual_file().fetch()

    @property
    def _file(self) -> Path:
        return Path(self.spec.weights_file or self._pretrained_file)

    @cached_property
    def _has_graph(self) -> bool:
        """A user's file in another format or layout is left to timm, which converts or refuses it."""
        if self.spec.weights == RANDOM:
            return False
        file, release = self._file, self._release
        try:
            with safe_open(file, "pt") as weights:
                last = weights.get_slice(f"blocks.{release.depth - 1}.ls2.gamma").get_shape()
                foreign = {"mask_token", "register_tokens", "reg_token"} & set(weights.keys())
        except (OSError, SafetensorError) as error:
            if self.spec.weights_file:
                return False
            raise SsalError(
                f"{file.resolve()} is damaged ({error}). Delete it to download it again."
            ) from None
        return last == [release.width] and not foreign

    def _graph(self, int8: bool) -> "onnx.ModelProto":
        from ssal_cli.encoders.graph import Graph
        from ssal_cli.encoders.transformer import Transformer

        size, graph = self.spec.size, Graph(int8, by_token=self._release.width > 384)
        if size < PATCH:
            raise UsageError(f"{self.spec.name} cannot take images of {size} pixels: a patch has {PATCH}.")
        with safe_open(self._file, "pt") as file:

            def weights(name: str) -> np.ndarray:
                try:
                    return file.get_tensor(name).float().numpy()
                except SafetensorError as error:
                    raise self._wrong_file(error) from None

            if self.spec.fitted:
                table = self._fitted_positions(CPU).copy()
            else:
                table = positions.resampled(torch.tensor(weights("pos_embed")), 1, size // PATCH).numpy()
            # The class token is a constant, so it is added to an empty first token with its position.
            table[:, :1] += weights("cls_token")
            layers = Transformer(graph, weights, layer_scale=True)
            patches = layers.patches(graph.standardize("pixels", IMAGENET_MEAN, IMAGENET_DEVIATION))
            tokens = graph.node("Add", graph.node("Pad", patches, np.array([0, 1, 0, 0, 0, 0])), table)
            features = graph.node("Flatten", layers.blocks(tokens, self._release.depth, only=0))
        return graph.model("pixels", (3, size, size), features, layers.width)
