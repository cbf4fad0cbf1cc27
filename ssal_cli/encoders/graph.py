"""Writing an ONNX graph node by node, in float32 or with int8 products."""

from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

OPSET, IR_VERSION = 20, 9
RUNTIME_DOMAIN = "com.microsoft"

Value = str
"""The name of a node's output."""


def quantize(weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A linear layer's weight as int8, and the scale of each of its rows.

    Without VNNI, x86 adds two neighbouring products of a byte and a weight in 16 bits, which saturate if
    the two weights add up to more than 128. Bounding those sums keeps more precision than 7 bits would.
    """
    pairs = weight[:, 0::2] + weight[:, 1::2]
    largest = np.maximum(np.abs(weight).max(1), np.abs(pairs).max(1))
    scales = np.maximum(largest / 127, np.finfo(np.float32).tiny)
    return np.rint(weight / scales[:, None]).astype(np.int8), scales


class Graph:
    """With `int8`, inputs are scaled by their own range, so the graph must be given one image at a time."""

    def __init__(self, int8: bool = False, prefix: str = "encoder", by_token: bool = False) -> None:
        """`by_token` scales each token by its own range, for networks in which a few tokens are huge."""
        self.int8, self._prefix, self._by_token = int8, prefix, by_token
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def node(self, kind: str, *inputs: Value | np.ndarray, **attributes: Any) -> Value:
        """Add an operation. Arrays among its inputs become constants."""
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        output = f"{self._prefix}.{kind}.{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, names, [output], **attributes))
        return output

    def linear(self, inputs: Value, weight: np.ndarray, bias: np.ndarray) -> Value:
        if not self.int8:
            return self.node("Add", self.node("MatMul", inputs, weight.T), bias)
        whole, scales = quantize(weight)
        if not self._by_token:
            return self.node(
                "DynamicQuantizeMatMul", inputs, whole.T, scales, "", bias, domain=RUNTIME_DOMAIN
            )
        ranges = self.node("ReduceMax", self.node("Abs", inputs), np.array([-1], np.int64))
        ranges = self.node("Max", ranges, np.array(1e-12, np.float32))
        inputs = self.node("Div", inputs, ranges)
        products = self.node("DynamicQuantizeMatMul", inputs, whole.T, scales, domain=RUNTIME_DOMAIN)
        return self.node("Add", self.node("Mul", products, ranges), bias)

    def reshape(self, inputs: Value | np.ndarray, *shape: int) -> Value:
        """A 0 keeps the length of that axis."""
        return self.node("Reshape", inputs, np.array(shape, np.int64))

    def slice(self, inputs: Value, axis: int, start: int, stop: int) -> Value:
        return self.node("Slice", inputs, *(np.array([each], np.int64) for each in (start, stop, axis)))

    def standardize(self, pixels: Value, mean: tuple[float, ...], deviation: tuple[float, ...]) -> Value:
        """`mean` and `deviation` are for pixels from 0 to 1, as libraries publish them."""
        centre, spread = (255 * np.array(each, np.float32).reshape(-1, 1, 1) for each in (mean, deviation))
        return self.node("Div", self.node("Sub", pixels, centre), spread)

    def model(self, source: Value, shape: tuple[int, ...], result: Value, width: int) -> onnx.ModelProto:
        """From a batch of float32 `source`, each of this shape, to `features`."""
        last = helper.make_node("Identity", [result], ["features"])
        inputs, outputs = [batch_of(source, *shape)], [batch_of("features", width)]
        opsets = [helper.make_opsetid("", OPSET)]
        if self.int8:
            opsets.append(helper.make_opsetid(RUNTIME_DOMAIN, 1))
        graph = helper.make_graph([*self.nodes, last], self._prefix, inputs, outputs)
        model = helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION)
        model.graph.initializer.extend(self.constants)  # Only now, or the weights would be copied twice.
        return model

    def _constant(self, array: np.ndarray) -> Value:
        name = f"{self._prefix}.constant.{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(array, name))
        return name


def batch_of(name: str, *shape: int) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["batch", *shape])
