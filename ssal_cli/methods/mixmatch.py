from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor
from torch.nn import functional as F

from ssal_cli.data.batch import Use, View
from ssal_cli.methods.base import Losses, Step
from ssal_cli.methods.guessing import ALIGNED, Consistency, Temperature, UnlabeledWeight
from ssal_cli.methods.parts.losses import sharpen, squared_error
from ssal_cli.methods.parts.mixup import mix

Alpha = Annotated[float, Field(ge=0.05, description="MixUp draws its shares from Beta(alpha, alpha)")]


def mixed_pass(step: Step, views: list[View], target: Tensor, alpha: float) -> tuple[Tensor, Tensor, Tensor]:
    """Mix the labelled batch and the views that share a target.

    Returns the labelled rows' loss, and the other rows' logits and targets.
    """
    batch, count = step.batch, len(step.batch.targets)
    inputs, targets = mix(
        torch.cat([batch.inputs[view] for view in (View.LABELED, *views)]),
        torch.cat([F.one_hot(batch.targets, target.shape[1]).float(), *[target] * len(views)]),
        alpha,
    )
    logits = step.network(inputs).logits
    return F.cross_entropy(logits[:count], targets[:count]), logits[count:], targets[count:]


class MixMatch(Consistency):
    """MixMatch (Berthelot et al., 2019): guess from two weak views, sharpen, and train on mixtures.

    The mixed rows go through the network in one pass, so they need no interleaving. Batch norm's running
    statistics come from the unmixed weak views.
    """

    class Config(Consistency.Config):
        weight: UnlabeledWeight = 150
        temperature: Temperature = 0.5
        alpha: Alpha = 0.75

    more_views = {View.LABELED: Use.RAW, View.WEAK2: Use.TARGET}
    feature_variant = "Features are mixed, not pixels, and the second weak view is feature dropout."
    presets = {
        "fast": ALIGNED | {"method.summed": True, "method.weight": 1, "method.ramp": 0.1, "head.steps": 400},
        "usb": {"method.weight": 10, "method.alpha": 0.5},
    }

    def forward(self, step: Step) -> Losses:
        guess = self.align((step[View.WEAK].probabilities + step[View.WEAK2].probabilities) / 2, step)
        target = sharpen(guess, self.config.temperature)
        labeled, logits, targets = mixed_pass(step, [View.WEAK, View.WEAK2], target, self.config.alpha)
        errors = squared_error(logits, targets, self.config.summed)
        return {"labeled": labeled, "unlabeled": self.unlabeled_weight(step) * errors.mean()}
