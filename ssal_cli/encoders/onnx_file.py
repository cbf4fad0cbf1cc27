"""Encoders that exist only as a graph: a user's ONNX file, or what a trained model has kept of its own."""

from __future__ import annotations

import hashlib
import json
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import onnx
from onnx import ModelProto, version_converter

from ssal_cli.common.errors import UsageError
from ssal_cli.encoders.base import Encoder
from ssal_cli.encoders.graph import OPSET, PIXELS, Graph, OnnxModel, Value
from ssal_cli.encoders.identity import DIGITS
from ssal_cli.encoders.pixels import IMAGENET_DEVIATION, IMAGENET_MEAN
from ssal_cli.encoders.runtime import Session
from ssal_cli.encoders.spec import PRETRAINED, EncoderSpec

if TYPE_CHECKING:
    from ssal_cli.encoders.module import EncoderModule

FEATURES = ("features", "embeddings", "image_embeds", "pooler_output")
"""The names of the output to take. A model with none of them gives its first."""


class GraphOnly(Encoder):
    trainable = False

    def build(self, drop_path: float) -> EncoderModule:
        raise UsageError(
            f"{self.spec.name} is here only as an ONNX graph, so only --tune head works with it."
        )

    def fetch(self) -> None:
        """There is nothing to download."""


class StoredGraph(GraphOnly):
    """Stands in for an encoder that is gone. It has the same key, and so finds the same cached features."""

    def __init__(self, spec: EncoderSpec, graph: OnnxModel, weights_id: str, width: int) -> None:
        super().__init__(spec)
        self._graph, self.weights_id, self.width = graph, weights_id, width

    def onnx(self, int8: bool = False, tuned: EncoderModule | None = None) -> OnnxModel:
        return self._graph


class OnnxFile(GraphOnly):
    """Bytes go in as they are. Floats are normalised by the metadata `mean` and `std`, or else ImageNet's."""

    @property
    def native_size(self) -> int | None:
        return self._input_shape[3] or None

    @cached_property
    def width(self) -> int:
        return self.onnx().proto.graph.output[0].type.tensor_type.shape.dim[1].dim_value

    def pretrained_identity(self) -> str:
        """Of the content, since the weights may lie in other files."""
        return hashlib.sha256(self._model.SerializeToString(deterministic=True)).hexdigest()[:DIGITS]

    def onnx(self, int8: bool = False, tuned: EncoderModule | None = None) -> OnnxModel:
        return self._encoder_graph

    @cached_property
    def _model(self) -> ModelProto:
        path = Path(self.spec.name)
        if self.spec.weights != PRETRAINED:
            raise UsageError(f"{path} holds its own weights, so --weights does not go with it.")
        if not path.is_file():
            raise UsageError(f"There is no file {path}.")
        try:
            model = onnx.load(path, format="protobuf")
            model.SerializeToString()
        except Exception as error:  # From protobuf, also beyond 2 GB, or about a file of weights.
            raise UsageError(f"{path} is not an ONNX model of at most 2 GB: {str(error)[:300]}") from None
        # Old exporters list the weights among the inputs.
        weights, graph = {tensor.name for tensor in model.graph.initializer}, model.graph
        inputs = [each for each in graph.input if each.name not in weights]
        del graph.input[:]
        graph.input.extend(inputs)
        return model

    @cached_property
    def _input_shape(self) -> list[int]:
        """With 0 for a length that is left open."""
        shapes = [
            [axis.dim_value for axis in each.type.tensor_type.shape.dim] for each in self._model.graph.input
        ]
        match shapes:
            case [[0 | 1, 0 | 3, height, width] as shape] if height == width:
                return shape
        raise UsageError(
            f"{self.spec.name} must have one input, of batch x 3 x side x side, with a batch of 1 or of any "
            f"size. Its inputs have the shapes {shapes}, where 0 is any size."
        )

    @cached_property
    def _encoder_graph(self) -> OnnxModel:
        size = self.spec.size
        if self.native_size not in (None, size):
            raise self._wrong_size(f"use --image-size {self.native_size}.")
        try:
            model = OnnxModel(self._at_our_opset())
            names = [output.name for output in model.proto.graph.output]
            chosen = next((names.index(name) for name in FEATURES if name in names), 0)
            dtype = onnx.helper.tensor_dtype_to_np_dtype(
                model.proto.graph.input[0].type.tensor_type.elem_type
            )
            example = Session(model).run(np.zeros((1, 3, size, size), dtype))[chosen]
        except Exception as error:  # From the converter or the runtime, about the user's graph.
            raise UsageError(
                f"{self.spec.name} does not run on images of {size} pixels: {str(error)[:300]}"
            ) from None
        if not 2 <= example.ndim <= 4:
            raise UsageError(f"The output of {self.spec.name} is no vector, tokens or map for each image.")

        graph = Graph("file")
        output = graph.include(model, "model", self._prepared(graph, dtype))[chosen]
        output = graph.node("Cast", output, to=onnx.TensorProto.FLOAT)
        if example.ndim > 2:  # The mean of a sequence's tokens, or of a map's places.
            output = graph.node(
                "ReduceMean", output, np.array([1] if example.ndim == 3 else [2, 3]), keepdims=0
            )
        return graph.encoder(size, output, example.shape[2 if example.ndim == 3 else 1])

    def _at_our_opset(self) -> ModelProto:
        """A graph has one opset, and this one will be joined with ours."""
        version = next(each.version for each in self._model.opset_import if each.domain in ("", "ai.onnx"))
        return version_converter.convert_version(self._model, OPSET) if version < OPSET else self._model

    def _prepared(self, graph: Graph, dtype: np.dtype) -> Value:
        if dtype == np.uint8:
            pixels = graph.node("Clip", graph.node("Round", PIXELS), *np.array([0, 255], np.float32))
        else:
            mean, deviation = (
                self._statistic("mean", IMAGENET_MEAN),
                self._statistic("std", IMAGENET_DEVIATION),
            )
            pixels = graph.standardize(PIXELS, mean, deviation)
        return graph.node("Cast", pixels, to=onnx.helper.np_dtype_to_tensor_dtype(dtype))

    def _statistic(self, name: str, usual: tuple[float, ...]) -> tuple[float, ...]:
        metadata = {entry.key: entry.value for entry in self._model.metadata_props}
        try:
            red, green, blue = map(float, json.loads(metadata[name]) if name in metadata else usual)
        except (ValueError, TypeError):
            raise UsageError(
                f"The metadata {name!r} of {self.spec.name} is not like [0.5, 0.5, 0.5]."
            ) from None
        return red, green, blue
