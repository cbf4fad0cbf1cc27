"""The default: coverage while labels are few, uncertainty later. Our own design.

It is MaxHerding on smoothed frozen features, which a model trained on a handful of labels cannot distort.
As the labels per class grow, each image's weight moves from 1 to its margin score and the kernel narrows,
as in UHerding. Known classes that still have no label hold that move back.
"""

import numpy as np
from pydantic import Field
from torch import Tensor

from ssal_cli.common.settings import Count, Positive, Weight
from ssal_cli.strategies.base import Pool
from ssal_cli.strategies.geometric import FEATURES, LIMIT, SMOOTH, Features
from ssal_cli.strategies.maxherding import MaxHerding
from ssal_cli.strategies.uncertainty import margin, uncertainty


class Auto(MaxHerding):
    """Covers the pool while labels are few, then turns to the images the model is unsure of."""

    class Config(MaxHerding.Config):
        features: Features = Field("frozen", description=FEATURES)
        smooth: bool = Field(True, description=SMOOTH)
        limit: Count = Field(12_000, description=LIMIT)
        width: Positive = Field(0.6, ge=0.01, description="The kernel's width while labels are few.")
        coverage_until: Weight = Field(2.0, description="Labels per class up to which only coverage counts.")
        transition: Positive = Field(8.0, description="Further labels per class until uncertainty rules.")
        late_width: Positive = Field(0.3, ge=0.01, description="The kernel's width from then on.")
        temperature: Positive = Field(1.0, description="Divides the logits before the margin is taken.")

    config: Config

    def emphasis(
        self, pool: Pool, rows: Tensor, labelled: Tensor, rng: np.random.Generator
    ) -> tuple[float, Tensor | None]:
        config, stage = self.config, self.stage(pool)
        if not stage:
            return config.width, None
        scores = uncertainty(pool, rows, margin, config.temperature)
        if not scores.any():
            return config.width, None
        pool.notes.append(f"Uncertainty had {stage:.0%} of the weight, and plain coverage the rest.")
        weights = 1 - stage + stage * scores / scores.mean()
        return config.width ** (1 - stage) * config.late_width**stage, weights.float()

    def stage(self, pool: Pool) -> float:
        """From 0, coverage alone, to 1."""
        labels = pool.labels[pool.labelled]
        if not (pool.has_model and len(labels)):
            return 0
        seen = len(labels.unique())
        classes = max(pool.classes, seen)
        progress = (len(labels) / classes - self.config.coverage_until) / self.config.transition
        return min(max(progress, 0), 1) * seen / classes
