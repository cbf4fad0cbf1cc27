"""A transformer's layers as ONNX nodes, straight from a file of weights: no tracing, and no timm."""

from collections.abc import Callable

import numpy as np

from ssal_cli.encoders.graph import Graph, Value

HEAD_WIDTH = 64
EPSILON = 1e-6
EVERY_LAYER: tuple[str, ...] = ("",)


class Transformer:
    """Between layers, the tokens of a whole batch are the rows of one matrix."""

    def __init__(
        self,
        graph: Graph,
        weights: Callable[[str], np.ndarray],
        length: int,
        layer_scale: bool = False,
        gelu: str = "none",
        by_token: tuple[str, ...] = EVERY_LAYER,
    ) -> None:
        """`weights` gives a float32 array by the name that timm's vision transformer has for it.

        `length` counts an image's tokens, and `gelu` is the approximation: `none` or `tanh`. In int8, the
        layers whose names end as one of `by_token` scale each token by its own range, which is safe but
        slower: with one range for all, a few huge tokens can round all the others to nothing.
        """
        self.graph, self._weights, self._length = graph, weights, length
        self._layer_scale, self._gelu, self._by_token = layer_scale, gelu, by_token
        self.width = len(weights("norm.weight"))

    def patches(self, images: Value) -> Value:
        """As batch x patches x width."""
        weight, bias = self._parameters("patch_embed.proj")
        grid = self.graph.node("Conv", images, weight, bias, strides=weight.shape[2:])
        return self.graph.node("Transpose", self.graph.reshape(grid, 0, 0, -1), perm=[0, 2, 1])

    def blocks(self, sequences: Value, depth: int, only: int | None = None) -> Value:
        """All blocks and the last norm. If `only` one token is wanted, the others skip most of a block."""
        tokens = self.graph.reshape(sequences, -1, self.width)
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
        return self.graph.linear(tokens, weight, bias, by_row=name.endswith(self._by_token))

    def mlp(self, tokens: Value, name: str, scale: str | None = None) -> Value:
        hidden = self.graph.node("Gelu", self.linear(tokens, f"{name}.fc1"), approximate=self._gelu)
        return self.linear(hidden, f"{name}.fc2", scale)

    def by_head(self, tokens: Value, count: int) -> list[Value]:
        """Queries, keys and values come out of one product. Each is batch x heads x tokens x their width."""
        joined = self.graph.reshape(tokens, -1, self._length, count * self.width // HEAD_WIDTH, HEAD_WIDTH)
        return self.graph.split(self.graph.node("Transpose", joined, perm=[0, 2, 1, 3]), 1, count)

    def attention(self, queries: Value | np.ndarray, keys: Value, values: Value) -> Value:
        node = self.graph.node
        scores = node("MatMul", queries, node("Transpose", keys, perm=[0, 1, 3, 2]))
        shares = node("Softmax", node("Mul", scores, np.array(HEAD_WIDTH**-0.5, np.float32)))
        mixed = node("Transpose", node("MatMul", shares, values), perm=[0, 2, 1, 3])
        return self.graph.reshape(mixed, -1, self.width)

    def _block(self, tokens: Value, name: str, only: int | None) -> Value:
        graph = self.graph
        joined = self.linear(self.norm(tokens, f"{name}.norm1"), f"{name}.attn.qkv")
        queries, keys, values = self.by_head(joined, 3)
        if only is not None:
            queries = graph.node("Gather", queries, np.array([only], np.int64), axis=2)
            sequences = graph.reshape(tokens, -1, self._length, self.width)
            tokens = graph.node("Gather", sequences, np.array(only, np.int64), axis=1)
        attended = self.attention(queries, keys, values)
        tokens = graph.node("Add", tokens, self.linear(attended, f"{name}.attn.proj", f"{name}.ls1.gamma"))
        change = self.mlp(self.norm(tokens, f"{name}.norm2"), f"{name}.mlp", f"{name}.ls2.gamma")
        return graph.node("Add", tokens, change)

    def _parameters(self, layer: str) -> tuple[np.ndarray, np.ndarray]:
        return self._weights(f"{layer}.weight"), self._weights(f"{layer}.bias")
