import torch
from pydantic import Field
from torch import Tensor
from torch.nn import functional as F

from ssal_cli.common.settings import Count, Fraction, Positive, Rate
from ssal_cli.data.batch import Task
from ssal_cli.methods.base import Losses, Predictor
from ssal_cli.methods.guessing import ALIGNED, Threshold
from ssal_cli.methods.parts.losses import histogram, mean_over
from ssal_cli.methods.self_training import Rounds, SelfTraining

BLOCK = 2048


class UPS(SelfTraining):
    """UPS (Rizve et al., 2021): keep the pseudo-labels that are confident and steady under dropout.

    An image without one may still learn which classes it is not. Dropout acts on the features before the
    head, since most backbones have none. As in the authors' code, only negative labels use the temperature.
    """

    class Config(SelfTraining.Config):
        rounds: Rounds = 19
        passes: int = Field(10, ge=2, description="Dropout passes over the pool")
        dropout: Rate = Field(0.3, gt=0, description="In those passes")
        threshold: Threshold = 0.7
        deviation: Fraction = Field(0.05, description="A pseudo-label's probability must vary less")
        negative_threshold: Fraction = Field(0.05, description="A class below this is a negative label")
        negative_deviation: Fraction = Field(
            0.005, description="A negative label's probability must vary less"
        )
        negative_temperature: Positive = Field(2, description="Softens the passes for negative labels")
        balanced_rounds: int = Field(9, ge=0, description="Rounds in which classes are cut to the smallest")
        least_per_class: Count = Field(25, description="That cut leaves at least this many")

    presets = {
        "fast": {
            **ALIGNED,
            "method.rounds": 3,
            "method.passes": 5,
            "method.dropout": 0.1,
            "method.threshold": 0.5,
            "method.deviation": 0.2,
            "method.balanced_rounds": 1,
            "method.least_per_class": 100,
            "head.steps": 250,
        }
    }
    negatives: Tensor

    def __init__(self, config: Config, task: Task, width: int) -> None:
        super().__init__(config, task, width)
        self.register_buffer("negatives", torch.zeros(task.pool_size, task.classes, dtype=torch.bool))

    def choose(self, predictor: Predictor, generation: int) -> tuple[Tensor, Tensor]:
        config = self.config
        blocks = [self._passes(predictor, block) for block in predictor.pool().features.split(BLOCK)]
        means, deviations, unlikely = map(torch.cat, zip(*blocks, strict=True))
        confidence, labels = self.align(means).max(1)
        deviation = deviations.gather(1, labels[:, None])[:, 0]
        chosen = (confidence >= config.threshold) & (deviation < config.deviation) & self.unknown
        if generation <= config.balanced_rounds:
            chosen = self._balanced(chosen, labels, deviation)
        self.negatives.copy_(unlikely.scatter_(1, labels[:, None], False) & (self.unknown & ~chosen)[:, None])
        return labels, chosen

    def draws(self) -> Tensor:
        positives = super().draws()
        return positives + self.negatives.any(1) * (
            mean_over(positives, self.trust) if positives.any() else 1
        )

    def pool_losses(self, logits: Tensor, rows: Tensor) -> Losses:
        positive, negatives = (
            F.cross_entropy(logits, self.labels[rows], reduction="none"),
            self.negatives[rows],
        )
        counts = negatives.sum(1)
        negative = -((1 - logits.softmax(1)).clamp_min(1e-7).log() * negatives).sum(1) / counts.clamp_min(1)
        return {
            "unlabeled": mean_over(positive, self.trust[rows]),
            "negative": mean_over(negative, counts > 0),
        }

    def _passes(self, predictor: Predictor, features: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Mean and deviation of each probability, and which classes are steadily unlikely."""
        config = self.config
        # Each image is judged alone, so a block can share its masks.
        masks = F.dropout(features.new_ones(config.passes, 1, features.shape[1]), config.dropout)
        logits = predictor.network.head(features * masks)
        deviations, means = torch.std_mean(logits.softmax(2), 0)
        soft_deviations, soft_means = torch.std_mean((logits / config.negative_temperature).softmax(2), 0)
        unlikely = (soft_means < config.negative_threshold) & (soft_deviations < config.negative_deviation)
        return means, deviations, unlikely

    def _balanced(self, chosen: Tensor, labels: Tensor, deviation: Tensor) -> Tensor:
        """Cut each class to the size of the smallest, keeping the steadiest images."""
        limit = max(self.config.least_per_class, int(histogram(labels, self.classes, chosen.float()).min()))
        order = deviation.masked_fill(~chosen, torch.inf).argsort(stable=True)
        classes, within = labels[order].sort(stable=True)
        ranks = torch.empty_like(labels)
        ranks[order[within]] = torch.arange(len(labels), device=labels.device) - torch.searchsorted(
            classes, classes
        )
        return chosen & (ranks < limit)
