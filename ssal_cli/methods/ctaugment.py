from collections.abc import Iterable

import torch
from pydantic import Field
from torch import Tensor

from ssal_cli.common.settings import Fraction, Rate
from ssal_cli.data.batch import Task, Use, View
from ssal_cli.methods.base import Losses, Method, Step
from ssal_cli.methods.parts.state import average_by_place

BINS, POSTERIZE_BINS = 17, 8


class CTAugment(Method):
    """CTAugment (Berthelot et al., 2020), a plug-in: augment as hard as the network can bear.

    Each level of each operation is scored by how well the averaged network still knows labelled images
    under it, and strong views use the levels near the best score. A bin that several images of a batch
    drew moves towards their mean. Shifts are a share of the side, and rescaling has one filter.
    """

    class Config(Method.Config):
        momentum: Rate = Field(0.99, description="Of a level's score; lowered in short runs")
        cutoff: Fraction = Field(0.8, description="Levels below this share of the best score are not used")

    views = {View.PROBE: Use.RAW}
    needs_teacher = True
    scores: Tensor
    bins: Tensor

    def __init__(self, config: Config, task: Task, width: int, operations: Iterable[str]) -> None:
        super().__init__(config, task, width)
        bins = [POSTERIZE_BINS if name == "posterize" else BINS for name in operations]
        self.register_buffer("bins", torch.tensor(bins))
        self.register_buffer("scores", torch.ones(len(bins), BINS))

    def levels(self, operations: Tensor, draws: Tensor) -> Tensor:
        """Invert the cumulative distribution, so that one draw gives the bin and the place within it."""
        chances = (self.scores + 0.01) * (torch.arange(BINS, device=draws.device) < self.bins[:, None])
        chances = chances / chances.amax(1, keepdim=True)
        chances = (chances * (chances >= self.config.cutoff))[operations]
        ends = chances.cumsum(-1)
        # Just short of the end, which would fall into an unused bin.
        points = draws[..., None].clamp(max=1 - 1e-5) * ends[..., -1:]
        chosen = ((ends > points) & (chances > 0)).int().argmax(-1, keepdim=True)
        within = 1 - (ends.gather(-1, chosen) - points) / chances.gather(-1, chosen)
        return (chosen + within.clamp(0, 1))[..., 0] / self.bins[operations]

    def forward(self, step: Step) -> Losses:
        if step.batch.probe is None:  # Cached features, before the LoRA stage.
            return {}
        operations, levels = step.batch.probe[..., 0].long(), step.batch.probe[..., 1]
        bins = self.bins[operations]
        places = operations * BINS + torch.minimum((levels * bins).long(), bins - 1)
        guess = step.teacher(step.batch.inputs[View.PROBE]).probabilities
        known = guess.gather(1, step.batch.targets[:, None]).expand_as(places)
        average_by_place(
            self.scores.view(-1), places.flatten(), known.flatten(), step.momentum(self.config.momentum)
        )
        return {}
