"""The trained model, for the strategies that run it again."""

import numpy as np
from torch import Tensor

from ssal_cli.data.batch import View
from ssal_cli.training.predict import Predictor

FEATURE_SAMPLE = 25_000
IMAGE_SAMPLE = {"cpu": 500, "cuda": 10_000}
"""Each is run through the network some thirty times, in float32."""


class ModelProbe:
    def __init__(self, predictor: Predictor) -> None:
        self._predictor = predictor
        self._on_images = predictor.network.encoder is not None
        self.size = IMAGE_SAMPLE[predictor.feed.device.type] if self._on_images else FEATURE_SAMPLE
        self.variant = (
            None
            if self._on_images
            else "The backbone is frozen: noise goes into the adapter and head, and views are cached ones."
        )

    def weights(self) -> list[Tensor]:
        named = self._predictor.network.named_parameters()
        return [weight for name, weight in named if weight.requires_grad and not name.endswith("bias")]

    def logits(self, rows: np.ndarray) -> Tensor:
        return self._predictor.plain(rows).logits

    def augmented_logits(self, rows: np.ndarray, view: int) -> Tensor:
        if self._on_images:
            return self._predictor.augmented(rows, View.WEAK, view).logits
        return self._predictor.augmented(rows, View.STRONG if view % 2 else View.WEAK2, view).logits
