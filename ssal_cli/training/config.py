"""Every setting of a training run."""

from collections.abc import Mapping
from typing import Any, Generic, Literal, TypeVar

from pydantic import Field

from ssal_cli.classifier.network import NetworkConfig
from ssal_cli.common.settings import Count, Fraction, Rate, Seed, Settings, Weight, validate
from ssal_cli.data.augment import AugmentConfig
from ssal_cli.encoders import open_encoder
from ssal_cli.encoders.base import Encoder
from ssal_cli.encoders.spec import FULL_SIZE, PRETRAINED, RANDOM, EncoderSpec
from ssal_cli.methods.base import Method
from ssal_cli.methods.ctaugment import CTAugment
from ssal_cli.methods.realign import Realign
from ssal_cli.training.feeds import FeatureConfig

MethodConfig = TypeVar("MethodConfig", bound=Method.Config)


class Stage(Settings):
    """One run of the loop."""

    steps: Count = 600
    labeled_batch: int = Field(64, ge=2)
    unlabeled_ratio: Count = Field(8, description="Unlabelled images for each labelled one")
    micro_batch: Count | None = Field(
        None,
        description="Most images with their activations in memory; by default, what the GPU has room for",
    )
    optimizer: Literal["adamw", "sgd"] = "adamw"
    backbone_rate: Weight = Field(5e-4, description="Learning rate of the backbone, or of LoRA")
    adapter_rate: Weight = 1e-4
    head_rate: Weight = Field(3e-3, description="Also of a method's own heads")
    weight_decay: Weight = 5e-4
    layer_decay: Fraction = Field(
        1, description="Each backbone layer learns at this share of the next one's rate"
    )
    warmup: Fraction = Field(0.025, description="Share of the run")
    ema: Rate = Field(0, description="Momentum of the weight average that is kept; 0 keeps the last weights")


class TrainConfig(Settings, Generic[MethodConfig]):
    preset: str
    ssl: str
    fa: bool = False
    backbone: str
    weights: str = PRETRAINED
    image_size: int = Field(ge=8, le=1024)
    fit_positions: bool = Field(False, description="Fit a DINOv2's position table to a size below 224")
    tune: Literal["head", "lora", "full"]
    closed_form: bool = Field(False, description="Solve the default method in closed form, without the loop")
    names: bool = Field(False, description="Use the class names as knowledge")
    seed: Seed
    device: str = "auto"
    precision: Literal["auto", "float32", "bfloat16", "float16"] = "auto"
    cuda_graph: bool = Field(False, description="Replay each step as one CUDA graph")
    head: Stage = Field(default_factory=Stage, description="The stage on cached features")
    lora: Stage = Field(default_factory=Stage)
    full: Stage = Field(default_factory=Stage)
    network: NetworkConfig = Field(default_factory=NetworkConfig)
    augment: AugmentConfig = Field(default_factory=AugmentConfig)
    features: FeatureConfig = Field(default_factory=FeatureConfig)
    realign: Realign.Config = Field(default_factory=Realign.Config)
    ctaugment: CTAugment.Config = Field(default_factory=CTAugment.Config)
    method: MethodConfig = Field(default={}, validate_default=True)  # type: ignore[assignment]

    @property
    def uses_names(self) -> bool:
        """Only the closed-form learner can."""
        return self.names and self.closed_form

    @property
    def from_scratch(self) -> bool:
        """Whether the backbone's features mean nothing until it is trained."""
        return self.weights == RANDOM and self.tune == "full"

    @property
    def encoder_spec(self) -> EncoderSpec:
        # Measured on DINOv2, whose published table is far finer than the grids that it learnt from.
        fits = "dinov2" in self.backbone and self.weights != RANDOM and self.image_size < FULL_SIZE
        fitted = self.fit_positions and fits
        return EncoderSpec(name=self.backbone, size=self.image_size, weights=self.weights, fitted=fitted)

    @property
    def encoder(self) -> Encoder:
        return open_encoder(self.encoder_spec)


def settings_for(method: type[Method], values: Mapping[str, Any]) -> TrainConfig:
    return validate(TrainConfig[method.Config], values)  # type: ignore[name-defined]
