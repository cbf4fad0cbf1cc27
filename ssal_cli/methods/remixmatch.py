import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional as F

from ssal_cli.common.settings import Weight
from ssal_cli.data.batch import Task, Use, View
from ssal_cli.methods.base import Losses, Step
from ssal_cli.methods.guessing import ALIGNED, Aligned, Guessing, Ramp, Temperature, UnlabeledWeight
from ssal_cli.methods.mixmatch import Alpha, mixed_pass
from ssal_cli.methods.parts.losses import sharpen

LEARNED_AUGMENTATION = {"augment.policy": "ctaugment", "augment.operations": 2}


class ReMixMatch(Guessing):
    """ReMixMatch (Berthelot et al., 2020): MixMatch with an aligned weak guess, strong views and rotations.

    As in USB there are two strong views, not eight, and labelled images are augmented weakly. The prior
    is uniform, not the labels' frequencies: the same for balanced labels, and safer for selected ones.
    """

    class Config(Guessing.Config):
        weight: UnlabeledWeight = 1.5
        ramp: Ramp = 1 / 64
        da: Aligned = True
        temperature: Temperature = 0.5
        alpha: Alpha = 0.75
        unmixed_weight: Weight = Field(0.5, description="Of the loss on the first strong view, unmixed")
        rotation_weight: Weight = Field(0.5, description="Of telling which quarter turn an image was given")

    # No loss here reads the unmixed labelled view, but batch norm and re-alignment do.
    more_views = {View.LABELED: Use.TARGET, View.STRONG2: Use.RAW}
    feature_variant = "Features are mixed, not pixels. There is no rotation loss and no CTAugment."
    presets = {
        "fast": ALIGNED | {"head.steps": 300},
        "usb": LEARNED_AUGMENTATION,
        "classic": LEARNED_AUGMENTATION,
    }

    def __init__(self, config: Config, task: Task, width: int) -> None:
        super().__init__(config, task, width)
        self.rotation = nn.Linear(width, 4)

    def forward(self, step: Step) -> Losses:
        config, images = self.config, step.batch.inputs[View.STRONG]
        target = sharpen(self.guess(step), config.temperature)
        step.pseudo_labels = target.argmax(1), target.new_ones(len(target))
        labeled, *mixed = mixed_pass(step, [View.STRONG, View.STRONG2, View.WEAK], target, config.alpha)
        unmixed = F.cross_entropy(step[View.STRONG].logits, target)
        losses = {
            "labeled": labeled,
            "unlabeled": self.unlabeled_weight(step) * F.cross_entropy(mixed[0], mixed[1]),
            "unmixed": config.unmixed_weight * step.ramp(config.ramp) * unmixed,
        }
        if images.ndim == 4 and config.rotation_weight:
            losses["rotation"] = config.rotation_weight * self._rotation_loss(images, step)
        return losses

    def _rotation_loss(self, images: Tensor, step: Step) -> Tensor:
        """The batch is in random order, so each quarter of it can take one turn."""
        quarters = list(enumerate(images.tensor_split(4)))
        turned = torch.cat([part.rot90(turn, (2, 3)) for turn, part in quarters])
        turns = torch.cat([part.new_full((len(part),), turn, dtype=torch.int64) for turn, part in quarters])
        return F.cross_entropy(self.rotation(step.network(turned).features), turns)
