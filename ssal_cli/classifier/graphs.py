"""A classifier as one float32 ONNX graph. `export` writes it, and `predict` runs it without torch."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import onnx
from safetensors.numpy import load

from ssal_cli.classifier.description import ENCODER_GRAPH, HEAD_GRAPH, Description, ImageInput
from ssal_cli.classifier.prediction import Prediction
from ssal_cli.encoders.graph import Graph, OnnxModel, Value, declared
from ssal_cli.encoders.pixels import resizing
from ssal_cli.encoders.runtime import Session, default_threads


def without_weights(head: OnnxModel, stored: Mapping[str, str]) -> bytes:
    """The graph as a model keeps it. `stored` maps initializers to the tensors that already hold them."""
    graph = head.whole().graph
    for tensor in graph.initializer:
        if tensor.name in stored:
            tensor.CopyFrom(declared(tensor.name, onnx.numpy_helper.to_array(tensor)))
            tensor.doc_string = stored[tensor.name]
    return onnx.helper.make_model(
        graph, opset_imports=head.proto.opset_import, ir_version=head.proto.ir_version
    ).SerializeToString()


@dataclass(frozen=True)
class Graphs:
    description: Description
    encoder: OnnxModel | None
    """None for ready-made features."""
    head: OnnxModel
    """From features to logits and novelty."""

    @classmethod
    def load(cls, description: Description, weights: bytes) -> Self | None:
        """From what `Classifier.weights` gave. None if a part can only be had through torch."""
        tensors, encoder = load(weights), None
        if HEAD_GRAPH not in tensors:
            return None
        if ENCODER_GRAPH in tensors:
            encoder = OnnxModel.from_bytes(tensors[ENCODER_GRAPH].tobytes())
        elif description.images:
            encoder = None if description.tuned else description.images.open_encoder().onnx()
            if encoder is None:
                return None
        head = OnnxModel.from_bytes(tensors[HEAD_GRAPH].tobytes()).proto
        arrays = {each.name: tensors[each.doc_string] for each in head.graph.initializer if each.doc_string}
        return cls(description, encoder, OnnxModel(head, arrays))

    def joined(self) -> OnnxModel:
        """From `images` as the decoder gives them, or from `embeddings`, to all that `Prediction` has."""
        graph, images = Graph("classifier"), self.description.images
        features = "embeddings"
        if images and self.encoder:
            (features,) = graph.include(self.encoder, "encoder", _resized(graph, "images", images))
        logits, novelty = graph.include(self.head, "head", features)
        classes = len(self.description.classes)
        probabilities = graph.node("Softmax", logits)
        best = graph.node("ReduceMax", probabilities, np.array([1]), keepdims=0)
        confidence = graph.node("Mul", best, graph.node("Sub", np.array(1, np.float32), novelty))
        outputs = {
            "probabilities": (probabilities, (classes,)),
            "confidence": (confidence, ()),
            "novelty": (novelty, ()),
            "logits": (logits, (classes,)),
        }
        if images:
            return graph.model("images", (3, images.side, images.side), outputs, np.uint8)
        return graph.model("embeddings", (self.description.width,), outputs)

    def classify(self, batches: Iterable[np.ndarray]) -> Prediction:
        """From at least one batch of the joined graph's input."""
        with Session(self.joined(), ["logits", "novelty"]).running(default_threads()) as run:
            logits, novelty = map(np.concatenate, zip(*map(run, batches), strict=True))
        return Prediction.by_class(self.description.classes, logits, novelty)


def _resized(graph: Graph, stored: Value, images: ImageInput) -> Value:
    """Images that shrink are rounded to bytes, as in training."""
    side, size = images.side, images.encoder.size
    pixels = graph.node("Cast", stored, to=onnx.TensorProto.FLOAT)
    if side != size:
        matrix = resizing(side, size)
        pixels = graph.node("MatMul", graph.node("MatMul", matrix, pixels), matrix.T)
    if side > size:
        pixels = graph.node("Clip", graph.node("Round", pixels), *np.array([0, 255], np.float32))
    return pixels
