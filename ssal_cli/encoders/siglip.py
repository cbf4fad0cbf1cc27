"""SigLIP 2 (Tschannen et al., 2025), which compares images with texts. It is read without open_clip."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ssal_cli.common.errors import UsageError
from ssal_cli.encoders import hub, positions
from ssal_cli.encoders.base import Encoder
from ssal_cli.encoders.hub import HubFile
from ssal_cli.encoders.spec import PRETRAINED, EncoderSpec
from ssal_cli.encoders.weights import Weights

if TYPE_CHECKING:
    from torch import Tensor

    from ssal_cli.encoders.graph import OnnxModel
    from ssal_cli.encoders.module import EncoderModule
    from ssal_cli.encoders.siglip_text import TextTower

NAME = "timm/ViT-B-16-SigLIP2"
WEIGHTS = HubFile(NAME, "open_clip_model.safetensors", 1_500_786_832)
TOKENIZER = HubFile(NAME, "tokenizer.json", 34_362_885)
ARCHITECTURE, SIZE, PATCH = "vit_base_patch16_siglip_224", 224, 16
IMAGE_TOWER = "visual.trunk."
MEAN = DEVIATION = (0.5, 0.5, 0.5)


class Siglip2(Encoder):
    reads_text = half_precision = always_at_hand = True

    def __init__(self, spec: EncoderSpec) -> None:
        if not (spec.weights == PRETRAINED or spec.weights_file):
            raise UsageError(f"{NAME} has no random form. Use --backbone {ARCHITECTURE}.")
        super().__init__(spec)
        if spec.size < PATCH:
            raise self._wrong_size(f"a patch has {PATCH}.")

    @cached_property
    def width(self) -> int:
        return len(self._weights(f"{IMAGE_TOWER}norm.weight"))

    @property
    def timm_name(self) -> str:
        return ARCHITECTURE

    @property
    def native_size(self) -> int:
        return SIZE

    @property
    def download_bytes(self) -> int | None:
        return hub.missing_bytes(TOKENIZER, *([] if self.spec.weights_file else [WEIGHTS]))

    @property
    def text_scale(self) -> float:
        return math.exp(self._weights("logit_scale"))

    def fetch(self) -> None:
        self._weights("logit_scale")
        TOKENIZER.fetch()

    def pretrained_identity(self) -> str:
        return hub.identity_of(self._weights.file)

    def embed_text(self, texts: Sequence[str]) -> Tensor:
        return self._text_tower.embed(texts)

    def build(self, drop_path: float) -> EncoderModule:
        import timm
        import torch

        from ssal_cli.encoders.module import EncoderModule

        weights = self._weights.under(IMAGE_TOWER)
        body = timm.create_model(
            ARCHITECTURE, num_classes=0, img_size=self.spec.size, drop_path_rate=drop_path
        )
        state = {name: torch.from_numpy(weights(name)) for name in body.state_dict()}
        body.load_state_dict(state | {"pos_embed": torch.from_numpy(self._positions())})
        return EncoderModule(body, self.spec.size, MEAN, DEVIATION, channels_last=True)

    def onnx(self, int8: bool = False, tuned: EncoderModule | None = None) -> OnnxModel | None:
        from ssal_cli.encoders.graph import PIXELS, Graph
        from ssal_cli.encoders.transformer import HEAD_WIDTH, Transformer

        if tuned is not None:
            return None
        graph, weights, table = Graph("siglip", int8), self._weights.under(IMAGE_TOWER), self._positions()
        layers = Transformer(graph, weights, table.shape[1])
        patches = layers.patches(graph.standardize(PIXELS, MEAN, DEVIATION))
        tokens = layers.blocks(graph.node("Add", patches, table), weights.count("blocks"))

        # One learned query attends to all patches.
        query = weights("attn_pool.latent") @ weights("attn_pool.q.weight").T + weights("attn_pool.q.bias")
        keys, values = layers.by_head(layers.linear(tokens, "attn_pool.kv"), 2)
        pooled = layers.linear(
            layers.attention(query.reshape(1, -1, 1, HEAD_WIDTH), keys, values), "attn_pool.proj"
        )
        change = layers.mlp(layers.norm(pooled, "attn_pool.norm"), "attn_pool.mlp")
        return graph.encoder(self.spec.size, graph.node("Add", pooled, change), self.width)

    @cached_property
    def _weights(self) -> Weights:
        file = self.spec.weights_file
        return Weights(Path(file), self._wrong_file) if file else Weights(WEIGHTS.fetch())

    @cached_property
    def _text_tower(self) -> TextTower:
        from ssal_cli.encoders.siglip_text import TextTower

        return TextTower(self._weights.under("text."), TOKENIZER.fetch())

    def _positions(self) -> np.ndarray:
        return positions.resampled(self._weights(f"{IMAGE_TOWER}pos_embed"), 0, self.spec.size // PATCH)
