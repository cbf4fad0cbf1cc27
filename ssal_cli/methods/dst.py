import torch
from pydantic import Field
from torch import Tensor
from torch.nn import functional as F

from ssal_cli.common.settings import Count, Positive, Rate, Weight
from ssal_cli.data.batch import Task, Use, View
from ssal_cli.methods.base import Losses, Step
from ssal_cli.methods.guessing import ALIGNED, Threshold, Thresholded
from ssal_cli.methods.parts.heads import reverse_gradient, two_layers


class DST(Thresholded):
    """Debiased Self-Training (Chen et al., NeurIPS 2022): pseudo-labels never reach the head that made them.

    A second head learns them. A third tries to agree on labelled images and disagree on unlabelled ones,
    while a reversed gradient makes the features resist. That loss follows the authors' code, not the paper.
    Their bottleneck layer and their strong labelled view are left out, and both heads have two layers.
    """

    class Config(Thresholded.Config):
        threshold: Threshold = 0.7
        worst_weight: Weight = Field(1, description="Of the worst-case loss")
        worst_labeled: Weight = Field(2, description="Of the labelled part within that loss")
        reversal: Weight = Field(0.1, description="Final strength of the reversed gradient")
        reversal_time: Positive = Field(0.1, description="Time constant of its rise, as a share of the run")
        hidden: Count = Field(2048, description="Width of the two extra heads")
        dropout: Rate = Field(0.5, description="In the two extra heads")

    more_views = {View.WEAK: Use.TRAINED}
    presets = {
        "fast": ALIGNED
        | {"network.confidence": 0.3, "head.adapter_rate": 3e-4, "head.head_rate": 5e-4}
        | {
            "method.threshold": 0.3,
            "method.weight": 3,
            "method.hidden": 256,
            "method.dropout": 0.2,
            "head.steps": 500,
        },
        "classic": {"method.threshold": 0.9, "method.worst_weight": 0.3, "method.hidden": 1024},
    }

    def __init__(self, config: Config, task: Task, width: int) -> None:
        super().__init__(config, task, width)
        self.pseudo = two_layers(width, config.hidden, task.classes, config.dropout)
        self.worst = two_layers(width, config.hidden, task.classes, config.dropout)

    def student(self, step: Step) -> Tensor:
        return self.pseudo(step[View.STRONG].features)

    def extra_losses(self, guess: Tensor, weights: Tensor, step: Step) -> Losses:
        config, labeled = self.config, step[View.LABELED]
        strength = config.reversal * torch.tanh(step.progress / (2 * config.reversal_time))
        features = reverse_gradient(torch.cat([labeled.features, step[View.WEAK].features]), strength)
        on_labeled, on_unlabeled = self.worst(features).split([len(labeled.features), len(guess)])
        agreeing = F.cross_entropy(on_labeled, labeled.logits.argmax(1))
        agreement = on_unlabeled.softmax(1).gather(1, guess.argmax(1, keepdim=True))
        disagreeing = -(1 - agreement + 1e-6).clamp(max=1).log().mean()
        return {"worst_case": config.worst_weight * (config.worst_labeled * agreeing + disagreeing)}
