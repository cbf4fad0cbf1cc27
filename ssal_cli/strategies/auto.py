"""The default: coverage while labels are few, uncertainty later, and always a hunt for what is rare.

Our own design. It is MaxHerding on the learner's embeddings, which a model trained on a handful of labels
cannot distort. As the labels per class grow, each image's weight moves from 1 to the model's doubt and the
kernel narrows, as in UHerding. The score is the pick's gain in weighted coverage.
"""

from typing import Literal

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from ssal_cli.common.settings import Count, Positive, Weight
from ssal_cli.geometry.cover import gaussian, greedy_cover
from ssal_cli.learner import Learner
from ssal_cli.strategies.base import Picks, Pool, require_finite
from ssal_cli.strategies.geometric import LIMIT
from ssal_cli.strategies.maxherding import MaxHerding
from ssal_cli.strategies.uncertainty import margin, uncertainty

LEAST_CANDIDATES, CANDIDATES_A_PICK = 3000, 90
"""A small batch is picked among few candidates, so that it is ready at once."""
RARE_SHARE, MOST_RARITY = 0.12, 2.0
"""The share of the pool that may count as rare, and the logarithm of the most that such an image counts."""
GRAB_BAG_WEIGHT = 0.1
SHARP_FROM, SHARP_AT, MOST_POWER = 3, 13, 4
"""Between these labels a class, doubt gets a rising power and the kernel narrows by half again."""


class Auto(MaxHerding):
    """Covers the pool and hunts for rare classes, then turns to the images the model is unsure of."""

    class Config(MaxHerding.Config):
        features: Literal["learner", "model", "frozen"] = Field(  # type: ignore[assignment]
            "learner", description="The default learner's embeddings, the trained model's, or the backbone's."
        )
        limit: Count = Field(12_000, description=LIMIT)
        width: Positive = Field(0.75, ge=0.01, description="The kernel's width while labels are few.")
        coverage_until: Weight = Field(1.5, description="Labels per class up to which only coverage counts.")
        transition: Positive = Field(5.0, description="Further labels per class until uncertainty rules.")
        late_width: Positive = Field(0.6, ge=0.01, description="The kernel's width from then on.")
        temperature: Positive = Field(1.0, description="Divides the logits before the margin is taken.")
        rarity: Weight = Field(20.0, description="How much more an image unlike the bulk of the pool counts.")

    config: Config

    def select(self, pool: Pool, budget: int, rng: np.random.Generator) -> Picks:
        config, rows = self.config, pool.candidates
        if pool.wanted is not None:
            return Picks.highest(rows, _odds_of_wanted(pool)[rows], budget)
        embeddings, stage = self._embeddings(pool), self.stage(pool)
        weights = self._rarity(embeddings)[rows] * self._need(pool, rows, stage)
        size = max(min(max(LEAST_CANDIDATES, CANDIDATES_A_PICK * budget), config.limit), 5 * budget)
        if len(rows) > size:
            pool.notes.append(f"Drew by weight a random sample of {size:,} of {len(rows):,} candidates.")
            places, weights = _priority_sample(weights, size, rng)
            rows = rows[places]
        kernel = gaussian(config.width ** (1 - stage) * config.late_width**stage / 2 ** _sharpness(pool))
        places, gains = greedy_cover(embeddings[rows], embeddings[pool.labelled], kernel, budget, weights)
        return Picks(rows[places], gains)

    def stage(self, pool: Pool) -> float:
        """From 0, coverage alone, to 1. Known classes that still have no label hold it back."""
        labels = pool.labels[pool.labelled]
        if not (pool.has_model and len(labels)):
            return 0
        seen = len(labels.unique())
        classes = max(pool.classes, seen)
        progress = (len(labels) / classes - self.config.coverage_until) / self.config.transition
        return min(max(progress, 0), 1) * seen / classes

    def _embeddings(self, pool: Pool) -> Tensor:
        if self.config.features != "learner" or self.config.smooth:
            return self.unit_features(pool, torch.arange(len(pool.labels), device=pool.labels.device))
        if pool.smoothed is not None:
            return pool.smoothed()
        return Learner(require_finite(pool.frozen(), "features").clone(), pool.remember).embeddings

    def _rarity(self, embeddings: Tensor) -> Tensor:
        """The mean embedding is short in an even pool. Where one class fills it, it points at that class."""
        commonness = embeddings @ embeddings.mean(0)
        edge = commonness.kthvalue(int(RARE_SHARE * len(commonness)) + 1).values
        return (self.config.rarity * (edge - commonness)).clamp(0, MOST_RARITY).exp()

    def _need(self, pool: Pool, rows: Tensor, stage: float) -> Tensor:
        """How much the model stands to learn from each of the rows."""
        need = torch.ones(len(rows), device=rows.device)
        if pool.logits is None:
            return need
        novelty = 1 - need if pool.novelty is None else pool.novelty[rows]
        if pool.none_of_these is not None:
            need[(pool.logits.argmax(1) == pool.none_of_these)[rows] & (novelty < 0.5)] = GRAB_BAG_WEIGHT
        if not stage:
            return need
        doubt = uncertainty(pool, rows, margin, self.config.temperature).float().maximum(novelty)
        doubt **= 1 + (MOST_POWER - 1) * _sharpness(pool)
        if not doubt.any():
            return need
        pool.notes.append(f"Uncertainty had {stage:.0%} of the weight, and plain coverage the rest.")
        return (1 - stage) * need + stage * doubt / doubt.mean()


def _sharpness(pool: Pool) -> float:
    """From 0 to 1. With many labels, an answer does little but mend the images right beside it."""
    per_class = len(pool.labelled) / max(pool.classes, 1) if pool.has_model and pool.classes else 0
    return min(max((per_class - SHARP_FROM) / (SHARP_AT - SHARP_FROM), 0), 1)


def _odds_of_wanted(pool: Pool) -> Tensor:
    """The logarithm of the odds that each image is of the wanted class and not of its strongest rival."""
    logits = pool.model()[1]
    rivals = logits.index_fill(1, torch.tensor([pool.wanted], device=logits.device), float(logits.min()))
    odds = logits[:, pool.wanted] - rivals.amax(1)
    return odds if pool.novelty is None else odds + (1 - pool.novelty).clamp(min=1e-6).log()


def _priority_sample(weights: Tensor, size: int, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
    """Places drawn by weight, and weights with which their sums estimate those over all places."""
    chances = torch.from_numpy(1 - rng.random(len(weights), np.float32)).to(weights.device)
    priorities, places = (weights / chances).topk(size + 1)
    places = places[:size].sort().values
    return places, weights[places].clamp(min=priorities[size])
