import torch
from pydantic import Field
from torch import Tensor
from torch.nn import functional as F

from ssal_cli.common.settings import Positive, Weight
from ssal_cli.data.batch import View
from ssal_cli.methods.base import Losses, Step
from ssal_cli.methods.guessing import ALIGNED, Guessing, Ramp
from ssal_cli.methods.parts.losses import entropy

PIXEL_DEVIATION, PUBLISHED_SIDE = 64, 32


def _unit(directions: Tensor) -> Tensor:
    return F.normalize(directions.flatten(1), eps=1e-20).view(directions.shape)


class VAT(Guessing):
    """Virtual adversarial training (Miyato et al., 2018): resist the perturbation that changes the most.

    The direction is found in float32, with a probe far larger than the paper's 1e-6, which rounding
    would erase. The radius grows with the images' side. The entropy term is the paper's optional one.
    """

    class Config(Guessing.Config):
        ramp: Ramp = 0.4
        radius: Positive = Field(6, description="Of the perturbation, for standardised images of 32 pixels")
        feature_radius: Positive = Field(0.5, description="The same for cached features, whose length is 1")
        probe: Positive = Field(0.05, description="Length of the random probe, as a share of the radius")
        entropy_weight: Weight = Field(0.06, description="Of the entropy of the unlabelled predictions")

    student_view = View.WEAK
    feature_variant = "The perturbation is applied to the features, not to the pixels."
    presets = {
        "fast": ALIGNED | {"method.ramp": 0.1, "method.feature_radius": 0.3, "head.steps": 400},
        "classic": {"method.weight": 0.3},
    }

    def perturbation(self, inputs: Tensor, step: Step) -> Tensor:
        """One step of power iteration on the curvature of the divergence."""
        radius = self.config.feature_radius
        if inputs.ndim == 4:
            radius = self.config.radius * PIXEL_DEVIATION * inputs.shape[-1] / PUBLISHED_SIDE
        # The step's own pass differs by precision and batch statistics, which would drown the probe.
        with torch.no_grad():
            clean = step.exact_network(inputs).probabilities
        probe = (self.config.probe * radius * _unit(torch.randn_like(inputs))).requires_grad_()
        moved = F.cross_entropy(step.exact_network(inputs + probe).logits, clean, reduction="sum")
        return radius * _unit(torch.autograd.grad(moved, probe)[0])

    def forward(self, step: Step) -> Losses:
        inputs = step.batch.inputs[View.WEAK]
        logits = step.network(inputs + self.perturbation(inputs, step)).logits
        divergence = F.kl_div(logits.log_softmax(1), self.guess(step), reduction="batchmean")
        return {
            "labeled": step.labeled_loss(),
            "unlabeled": self.unlabeled_weight(step) * divergence,
            "entropy": self.config.entropy_weight * entropy(step[View.WEAK].logits).mean(),
        }
