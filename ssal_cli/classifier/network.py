"""The classifier: encoder, adapter and head."""

from dataclasses import dataclass
from typing import Literal

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional as F

from ssal_cli.common.settings import Count, Rate, Settings
from ssal_cli.compute.devices import autocast
from ssal_cli.encoders.module import EncoderModule

CALIBRATION_SAMPLE = 4096


class NetworkConfig(Settings):
    head: Literal["cosine", "linear"] = Field("cosine", description="A linear head needs --tune full")
    confidence: float = Field(0.55, gt=0, lt=1, description="The cosine head's scale gives this at the start")
    refit_confidence: float | None = Field(
        None,
        gt=0,
        lt=1,
        description="After LoRA, train a new adapter and head that start from this confidence",
    )
    adapter_width: Count = 512
    lora_rank: Count = 8
    drop_path: Rate = Field(0, description="Stochastic depth in the backbone")


def unit_length(features: Tensor) -> Tensor:
    """Like `F.normalize`, with a cheaper backward pass."""
    return features * torch.linalg.vector_norm(features, dim=1, keepdim=True).clamp_min(1e-12).reciprocal()


def calibration_sample(pool: Tensor) -> Tensor:
    return pool[:: max(1, len(pool) // CALIBRATION_SAMPLE)]


@dataclass
class Output:
    features: Tensor
    """Float32, exactly as the head receives them."""
    logits: Tensor

    @property
    def probabilities(self) -> Tensor:
        """Detached, for use as a target."""
        return self.logits.detach().softmax(1)


class Head(nn.Module):
    """Linear, or a scaled cosine: the same with rows of one length, no bias and unit inputs."""

    scale: Tensor

    def __init__(self, width: int, classes: int, cosine: bool) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(classes, width) * (width**-0.5 if cosine else 0.01))
        self.bias = None if cosine else nn.Parameter(torch.zeros(classes))
        self.register_buffer("scale", torch.tensor(16.0))

    def as_linear(self) -> tuple[Tensor, Tensor]:
        if self.bias is not None:
            return self.weight, self.bias
        return self.scale * F.normalize(self.weight), self.weight.new_zeros(len(self.weight))

    def forward(self, features: Tensor) -> Tensor:
        # Half precision would blur logits by about as much as a threshold has to resolve.
        with autocast(features.device, torch.float32):
            return F.linear(features.float(), *self.as_linear())

    @torch.no_grad()
    def start_at_class_means(self, pool: Tensor, rows: Tensor, targets: Tensor, confidence: float) -> None:
        """Then set the scale, so that a fixed threshold means the same on any data set."""
        sums = F.one_hot(targets, len(self.weight)).T.float() @ pool[rows]
        self.weight.copy_(F.normalize(sums + 1e-6 * self.weight))
        chance = 1 / len(self.weight)
        self.scale_to(calibration_sample(pool), chance + confidence * (1 - chance))

    @torch.no_grad()
    def scale_to(self, features: Tensor, probability: Tensor | float) -> None:
        """Bisect for the scale at which the likeliest class has this probability on average."""
        cosines = features @ F.normalize(self.weight).T
        low, high = torch.ones_like(self.scale), torch.full_like(self.scale, 200)
        for _ in range(12):
            self.scale.copy_((low * high).sqrt())
            above = (self.scale * cosines).softmax(1).amax(1).mean() > probability
            low, high = torch.where(above, low, self.scale), torch.where(above, self.scale, high)


class Adapter(nn.Module):
    """A residual block that starts as the identity. Without it no loss could move frozen features."""

    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.expand, self.project = nn.Linear(width, hidden), nn.Linear(hidden, width)
        nn.init.zeros_(self.project.weight)
        nn.init.zeros_(self.project.bias)

    def forward(self, features: Tensor) -> Tensor:
        # Unit vectors have small entries, and the initialisation expects entries near one.
        gain = features.shape[1] ** 0.5
        return torch.add(features, self.project(F.gelu(self.expand(features * gain))), alpha=1 / gain)


class Network(nn.Module):
    """Takes images if it has an encoder, and standardised frozen features if it has an adapter."""

    centre: Tensor

    def __init__(self, width: int, classes: int, config: NetworkConfig, adapted: bool) -> None:
        super().__init__()
        self.width = width
        self.encoder: EncoderModule | None = None
        self.adapter = Adapter(width, config.adapter_width) if adapted else None
        self.head = Head(width, classes, cosine=config.head == "cosine")
        self.register_buffer("centre", torch.zeros(width))

    def standardize(self, frozen: Tensor) -> Tensor:
        return F.normalize(frozen - self.centre)

    def forward(self, inputs: Tensor) -> Output:
        features = inputs
        if self.encoder and inputs.ndim == 4:
            features = self.encoder(inputs)
            features = self.standardize(features) if self.adapter else features
        if self.adapter:
            features = self.adapter(features)
        if self.head.bias is None:
            features = unit_length(features)
        return Output(features, self.head(features))


def trained_state(module: nn.Module) -> dict[str, Tensor]:
    """The state dict without frozen weights, which the backbone's own file holds."""
    frozen = {name for name, weight in module.named_parameters() if not weight.requires_grad}
    return {name: value for name, value in module.state_dict().items() if name not in frozen}


def load_trained_state(module: nn.Module, state: dict[str, Tensor]) -> None:
    module.load_state_dict({**module.state_dict(), **{name: state[name] for name in trained_state(module)}})
