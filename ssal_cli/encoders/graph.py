"""Writing an ONNX graph node by node, in float32 or with int8 products."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import onnx
from onnx import compose, helper, numpy_helper

OPSET, IR_VERSION = 20, 9
RUNTIME_DOMAIN = "com.microsoft"
PIXELS = "pixels"
LARGE = 1 << 12
"""Entries from which a constant is kept outside the graph."""

Value = str
"""The name of a node's output."""
Shape = tuple[int, ...]


def quantize(weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A linear layer's weight as int8, and the scale of each of its rows.

    Without VNNI, x86 adds two neighbouring products of a byte and a weight in 16 bits, which saturate if
    the two weights add up to more than 128. Bounding those sums keeps more precision than 7 bits would.
    """
    pairs = weight[:, 0::2] + weight[:, 1::2]
    largest = np.maximum(np.abs(weight).max(1), np.abs(pairs).max(1))
    scales = np.maximum(largest / 127, np.finfo(np.float32).tiny)
    return np.rint(weight / scales[:, None]).astype(np.int8), scales


@dataclass(frozen=True)
class OnnxModel:
    """A graph whose large weights stay arrays: putting them through protobuf copies them five times."""

    proto: onnx.ModelProto
    weights: Mapping[str, np.ndarray] = field(default_factory=dict)
    """By the names of the initializers that `proto` only declares."""

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        return cls(onnx.load_model_from_string(content))

    @property
    def one_at_a_time(self) -> bool:
        """Whether its batch is fixed at 1."""
        return self.proto.graph.input[0].type.tensor_type.shape.dim[0].dim_value == 1

    def whole(self) -> onnx.ModelProto:
        """A copy with the weights inside, as a file has them."""
        model = copy.deepcopy(self.proto)
        for tensor in model.graph.initializer:
            if tensor.name in self.weights:
                tensor.ClearField("data_location")
                tensor.ClearField("external_data")
                tensor.raw_data = self.weights[tensor.name].tobytes()
        return model


def declared(name: str, array: np.ndarray) -> onnx.TensorProto:
    """An initializer whose content is among an `OnnxModel`'s weights."""
    tensor = onnx.TensorProto(name=name, dims=array.shape, data_location=onnx.TensorProto.EXTERNAL)
    tensor.data_type = helper.np_dtype_to_tensor_dtype(array.dtype)
    tensor.external_data.add(key="location", value="memory")
    return tensor


class Graph:
    """With `int8`, inputs are scaled by their own range, so the graph takes one image at a time."""

    def __init__(self, prefix: str, int8: bool = False) -> None:
        """`prefix` keeps its names apart from those of the graphs that it is joined with."""
        self._prefix, self._int8, self._one_at_a_time = prefix, int8, int8
        self._proto = onnx.ModelProto(ir_version=IR_VERSION, producer_name="ssal")
        self._proto.graph.name = prefix
        self._opsets = {"": OPSET} | ({RUNTIME_DOMAIN: 1} if int8 else {})
        self._weights: dict[str, np.ndarray] = {}

    def node(self, kind: str, *inputs: Value | np.ndarray, **attributes: Any) -> Value:
        """Add an operation. Arrays among its inputs become constants."""
        names = [each if isinstance(each, str) else self._constant(np.asarray(each)) for each in inputs]
        output = f"{self._prefix}.{kind}.{len(self._proto.graph.node)}"
        self._proto.graph.node.append(helper.make_node(kind, names, [output], **attributes))
        return output

    def linear(self, rows: Value, weight: np.ndarray, bias: np.ndarray, by_row: bool = False) -> Value:
        """`by_row` gives each row an int8 scale of its own, for layers where a few rows are huge."""
        if not self._int8:
            return self.node("Gemm", rows, weight, bias, transB=1)
        whole, scales = quantize(weight)
        if not by_row:
            return self.node("DynamicQuantizeMatMul", rows, whole.T, scales, "", bias, domain=RUNTIME_DOMAIN)
        ranges = self.node("ReduceMax", self.node("Abs", rows), np.array([-1], np.int64))
        ranges = self.node("Max", ranges, np.array(1e-12, np.float32))
        rows = self.node("Div", rows, ranges)
        products = self.node("DynamicQuantizeMatMul", rows, whole.T, scales, domain=RUNTIME_DOMAIN)
        return self.node("Add", self.node("Mul", products, ranges), bias)

    def reshape(self, inputs: Value | np.ndarray, *shape: int) -> Value:
        """A 0 keeps the length of that axis."""
        return self.node("Reshape", inputs, np.array(shape, np.int64))

    def split(self, inputs: Value, axis: int, count: int) -> list[Value]:
        """Into equal parts."""
        first = self.node("Split", inputs, axis=axis, num_outputs=count)
        others = [f"{first}.{part}" for part in range(1, count)]
        self._proto.graph.node[-1].output.extend(others)
        return [first, *others]

    def standardize(self, pixels: Value, mean: Sequence[float], deviation: Sequence[float]) -> Value:
        """`mean` and `deviation` are for pixels from 0 to 1, as libraries publish them."""
        centre, spread = (255 * np.array(each, np.float32).reshape(-1, 1, 1) for each in (mean, deviation))
        return self.node("Div", self.node("Sub", pixels, centre), spread)

    def include(self, model: OnnxModel, name: str, source: Value) -> list[Value]:
        """Feed `source` to another graph, of this opset or a later one, and give its outputs."""
        prefix = f"{self._prefix}.{name}."
        renamed = compose.add_prefix(model.proto, prefix)
        own, other = self._proto.graph, renamed.graph
        own.node.append(helper.make_node("Identity", [source], [other.input[0].name]))
        own.node.extend(other.node)
        own.initializer.extend(other.initializer)
        self._proto.functions.extend(renamed.functions)
        self._proto.ir_version = max(self._proto.ir_version, renamed.ir_version)
        for opset in renamed.opset_import:
            self._opsets[opset.domain] = max(self._opsets.get(opset.domain, 0), opset.version)
        self._weights |= {prefix + name: array for name, array in model.weights.items()}
        self._one_at_a_time |= model.one_at_a_time
        return [output.name for output in other.output]

    def model(
        self,
        source: Value,
        shape: Shape,
        outputs: Mapping[str, tuple[Value, Shape]],
        dtype: type = np.float32,
    ) -> OnnxModel:
        """Finish the graph. The shapes leave out the batch, and `dtype` is the input's."""
        graph, batch = self._proto.graph, 1 if self._one_at_a_time else "batch"
        kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        graph.input.append(helper.make_tensor_value_info(source, kind, [batch, *shape]))
        for name, (value, sizes) in outputs.items():
            graph.node.append(helper.make_node("Identity", [value], [name]))
            graph.output.append(helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [batch, *sizes]))
        self._proto.opset_import.extend(helper.make_opsetid(*each) for each in self._opsets.items())
        return OnnxModel(self._proto, self._weights)

    def encoder(self, size: int, features: Value, width: int) -> OnnxModel:
        """Finish the graph as that of an encoder, whose input is `PIXELS`."""
        return self.model(PIXELS, (3, size, size), {"features": (features, (width,))})

    def _constant(self, array: np.ndarray) -> Value:
        initializers = self._proto.graph.initializer
        name = f"{self._prefix}.constant.{len(initializers)}"
        if array.size < LARGE:
            initializers.append(numpy_helper.from_array(array, name))
        else:
            initializers.append(declared(name, array))
            self._weights[name] = np.ascontiguousarray(array)
        return name
