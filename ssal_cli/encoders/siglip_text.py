"""SigLIP 2's text tower. Of its table of 256,000 tokens, only the rows that the texts use are read."""

import string
import unicodedata
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from tokenizers import Tokenizer
from torch import Tensor
from torch.nn import functional as F

from ssal_cli.common.errors import SsalError
from ssal_cli.common.progress import track
from ssal_cli.encoders.graph import Graph
from ssal_cli.encoders.runner import int8_is_faster
from ssal_cli.encoders.runtime import Session
from ssal_cli.encoders.transformer import Transformer
from ssal_cli.encoders.weights import Weights

BATCH = 16
STORED_AS = {
    "blocks.": "transformer.resblocks.",
    "norm1.": "ln_1.",
    "norm2.": "ln_2.",
    "norm.": "ln_final.",
    "attn.qkv.": "attn.in_proj_",
    "attn.proj.": "attn.out_proj.",
    "fc1.": "c_fc.",
    "fc2.": "c_proj.",
}
"""The parts of timm's names for layers, and open_clip's."""
PLAIN = str.maketrans("_", " ", string.punctuation.replace("_", ""))


def canonical(text: str) -> str:
    """As the model saw its captions: in lower case, without punctuation. macOS stores accents apart."""
    whole = unicodedata.normalize("NFC", text.encode(errors="replace").decode())
    return " ".join(whole.translate(PLAIN).lower().split())


class TextTower:
    """It runs on the CPU, which takes a moment for each text."""

    def __init__(self, weights: Weights, tokenizer: Path) -> None:
        self._weights, self._positions = weights, weights("positional_embedding")
        length, width = self._positions.shape
        try:
            self._tokenizer = Tokenizer.from_file(str(tokenizer))
        except Exception as error:  # The library raises nothing narrower.
            raise SsalError(
                f"{tokenizer.resolve()} is damaged ({error}). Delete it to download it again."
            ) from None
        self._tokenizer.enable_truncation(length)

        graph = Graph("text", int8_is_faster())
        layers = Transformer(graph, self._layer_weights, length, gelu="tanh")
        last = layers.blocks("tokens", weights.count("transformer.resblocks"), only=length - 1)
        outputs = {"vectors": (layers.linear(last, "text_projection"), (width,))}
        self._session = Session(graph.model("tokens", (length, width), outputs))

    def embed(self, texts: Sequence[str]) -> Tensor:
        """Of length 1."""
        vectors = np.empty((len(texts), self._positions.shape[1]), np.float32)
        with (
            self._session.running(torch.get_num_threads()) as run,
            track("Reading the texts", len(texts)) as advance,
        ):
            for start in range(0, len(texts), BATCH):
                chosen = texts[start : start + BATCH]
                (vectors[start : start + BATCH],) = run(np.stack([self._tokens(text) for text in chosen]))
                advance(len(chosen))
        return F.normalize(torch.from_numpy(vectors))

    def _tokens(self, text: str) -> np.ndarray:
        """The model attends to the padding, and reads its answer from the last place."""
        ids = self._tokenizer.encode(canonical(text)).ids
        padded = ids + [0] * (len(self._positions) - len(ids))
        return self._weights.rows("token_embedding.weight", padded) + self._positions

    def _layer_weights(self, name: str) -> np.ndarray:
        for ours, theirs in STORED_AS.items():
            name = name.replace(ours, theirs)
        return self._weights(name)
