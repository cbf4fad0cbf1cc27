from pydantic import Field
from torch import Tensor
from torch.nn import functional as F

from ssal_cli.common.settings import Fraction, Weight
from ssal_cli.data.batch import Use, View
from ssal_cli.methods.base import Losses, Step
from ssal_cli.methods.guessing import ALIGNED, DROPOUT_STRONG, LOW_THRESHOLD, Thresholded
from ssal_cli.methods.parts.losses import weighted_cross_entropy


class ConMatch(Thresholded):
    """ConMatch (Kim et al., ECCV 2022): two strong views also teach each other.

    The one that lies nearer to the weak view teaches more. This is the non-parametric form, which has no
    public code: nearness is the inverse cross-entropy from the soft guess. The optional ramp is ours.
    """

    class Config(Thresholded.Config):
        mutual_weight: Weight = Field(1, description="Of the loss between the strong views")
        mutual_ramp: Fraction = Field(0, description="Share of the run over which that loss rises")

    more_views = {View.STRONG2: Use.TRAINED}
    feature_variant = DROPOUT_STRONG
    # The mutual loss has no threshold and no alignment, so it would entrench a strong view's mistakes.
    presets = {"fast": ALIGNED | LOW_THRESHOLD | {"method.mutual_weight": 0.2, "method.mutual_ramp": 0.5}}

    def extra_losses(self, guess: Tensor, weights: Tensor, step: Step) -> Losses:
        first, second = step[View.STRONG].logits, step[View.STRONG2].logits
        gaps = [F.cross_entropy(logits.detach(), guess, reduction="none") for logits in (first, second)]
        first_share = (gaps[1] + 1e-12) / (gaps[0] + gaps[1] + 2e-12)
        mutual = weighted_cross_entropy(second, first.argmax(1), first_share)
        mutual = mutual + weighted_cross_entropy(first, second.argmax(1), 1 - first_share)
        unlabeled = weighted_cross_entropy(second, self.target(guess, step), weights)
        return {
            "unlabeled2": self.unlabeled_weight(step) * unlabeled,
            "mutual": self.config.mutual_weight * step.ramp(self.config.mutual_ramp) * mutual,
        }
