"""A transformer's layers as ONNX nodes, straight from a file of weights: no tracing, and no timm."""

from collections.abc import Callable

import numpy as np

from ssal_cli.encoders.graph import Graph, Value

HEAD_WIDTH = 64
EPSILON = 1e-6


class Transformer:
    """`weights` gives a float32 array by the name that timm's vision transformer has for it."""

    def __init__(
        self, graph: Graph, weights: Callable[[str], np.ndarray], layer_scale: bool, gelu: str = "none"
    ) -> None:
        """`gelu` is its approximation: `none` or `tanh`."""
        self.graph, self._weights, self._layer_scale, self._gelu = graph, weights, layer_scale, gelu
        self.width = len(weights("norm.weight"))

    def patches(self, images: Value) -> Value:
        weight, bias = self._parameters("patch_embed.proj")
        grid = self.graph.node("Conv", images, weight, bias, strides=weight.shape[2:])
        return self.graph.node("Transpose", self.graph.reshape(grid, 0, 0, -1), perm=[0, 2, 1])

    def blocks(self, tokens: Value, depth: int, only: int | None = None) -> Value:
        """All blocks and the last norm. If `only` one token is wanted, the others skip most of a block."""
        for index in range(depth):
            tokens = self._block(tokens, f"blocks.{index}", only if index == depth - 1 else None)
        return self.norm(tokens, "norm")

    def norm(self, tokens: Value, name: str) -> Value:
        return self.graph.node("LayerNormalization", tokens, *self._parameters(name), epsilon=EPSILON)

    def linear(self, tokens: Value, name: str, scale: str | None = None) -> Value:
        weight, bias = self._parameters(name)
        if scale and self._layer_scale:
            gamma = self._weights(scale)
            weight, bias = weight * gamma[:, None], bias * gamma
        return self.graph.linear(tokens, weight, bias)

    def mlp(self, tokens: Value, name: str, scale: str | None = None) -> Value:
        hidden = self.graph.node("Gelu", self.linear(tokens, f"{name}.fc1"), approximate=self._gelu)
        return self.linear(hidden, f"{name}.fc2", scale)

    def parts(self, tokens: Value, count: int) -> list[Value]:
        """Queries, keys and values come out of one product."""
        return [self.graph.slice(tokens, 2, at * self.width, (at + 1) * self.width) for at in range(count)]

    def attention(self, queries: Value | np.ndarray, keys: Value, values: Value) -> Value:
        node, reshape = self.graph.node, self.graph.reshape

        def by_head(tokens: Value | np.ndarray, order: list[int]) -> Value:
            return node("Transpose", reshape(tokens, 0, 0, self.width // HEAD_WIDTH, HEAD_WIDTH), perm=order)

        scores = node("MatMul", by_head(queries, [0, 2, 1, 3]), by_head(keys, [0, 2, 3, 1]))
        shares = node("Softmax", node("Mul", scores, np.array(HEAD_WIDTH**-0.5, np.float32)))
        mixed = node("MatMul", shares, by_head(values, [0, 2, 1, 3]))
        return reshape(node("Transpose", mixed, perm=[0, 2, 1, 3]), 0, 0, self.width)

    def _block(self, tokens: Value, name: str, only: int | None) -> Value:
        joined = self.linear(self.norm(tokens, f"{name}.norm1"), f"{name}.attn.qkv")
        queries, keys, values = self.parts(joined, 3)
        if only is not None:
            tokens, queries = (self.graph.slice(each, 1, only, only + 1) for each in (tokens, queries))
        attended = self.linear(
            self.attention(queries, keys, values), f"{name}.attn.proj", f"{name}.ls1.gamma"
        )
        tokens = self.graph.node("Add", tokens, attended)
        change = self.mlp(self.norm(tokens, f"{name}.norm2"), f"{name}.mlp", f"{name}.ls2.gamma")
        return self.graph.node("Add", tokens, change)

    def _parameters(self, layer: str) -> tuple[np.ndarray, np.ndarray]:
        return self._weights(f"{layer}.weight"), self._weights(f"{layer}.bias")
