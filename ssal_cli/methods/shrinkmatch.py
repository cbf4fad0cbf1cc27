from typing import Literal

import torch
from pydantic import Field
from torch import Tensor, nn

from ssal_cli.common.settings import Weight
from ssal_cli.data.batch import Task, View
from ssal_cli.methods.base import Losses, Step
from ssal_cli.methods.guessing import Aligned, Softness, Thresholded, Window
from ssal_cli.methods.parts.losses import mean_over
from ssal_cli.methods.parts.state import Average


def shrunk_space(ranked: Tensor, threshold: float) -> Tensor:
    """Which ranks stay: the first, and the longest tail beside which the first is certain."""
    tail = ranked.flip(1).cumsum(1).flip(1)
    rank = torch.arange(ranked.shape[1], device=ranked.device)
    return (rank == 0) | (rank >= 2) & (ranked[:, :1] >= threshold * (ranked[:, :1] + tail))


class ShrinkMatch(Thresholded):
    """ShrinkMatch (Yang et al., ICCV 2023): an uncertain image is certain once its top class's rivals go.

    Such images train an auxiliary head in that shrunk class space. The share of certain images is one
    running average that the first batch sets; the authors' code restarts it every epoch.
    The auxiliary head is at least 16 wide.
    """

    class Config(Thresholded.Config):
        da: Aligned = True
        da_window: Window = 32
        temperature: Softness = 1
        shrunk_weight: Weight = Field(1, description="Of the loss in the shrunk class space")
        head: Literal["auxiliary", "main"] = Field("auxiliary", description="The head that learns that loss")
        by_confidence: bool = Field(True, description="Weigh an uncertain image by its confidence")
        by_certain_share: bool = Field(True, description="Weigh the loss by the share of certain images")

    def __init__(self, config: Config, task: Task, width: int) -> None:
        super().__init__(config, task, width)
        self.certain_share = Average(torch.tensor(0.0), first_sets=True)
        hidden = max(width // 4, 16)
        layers = [
            layer
            for inputs in (width, hidden)
            for layer in (nn.Linear(inputs, hidden), nn.BatchNorm1d(hidden), nn.LeakyReLU(0.1))
        ]
        auxiliary = config.head == "auxiliary"
        self.auxiliary = nn.Sequential(*layers, nn.Linear(hidden, task.classes)) if auxiliary else None

    def extra_losses(self, guess: Tensor, weights: Tensor, step: Step) -> Losses:
        config, strong = self.config, step[View.STRONG]
        ranked, classes = guess.sort(dim=1, descending=True)
        kept, uncertain = shrunk_space(ranked, config.threshold), 1 - weights
        logits = strong.logits if self.auxiliary is None else self.auxiliary(strong.features)
        # Where only the top class stays, its probability is 1 and the loss 0.
        losses = -logits.gather(1, classes).masked_fill(~kept, -torch.inf).log_softmax(1)[:, 0]
        loss = (losses * uncertain * (ranked[:, 0] if config.by_confidence else 1)).mean()
        share = self.certain_share.update(weights.mean(), self.momentum(step))
        step.log["removed_classes"] = mean_over((~kept).sum(1), uncertain * kept[:, 1:].any(1))
        return {"shrunk": config.shrunk_weight * (share if config.by_certain_share else 1) * loss}
