"""The family of methods that let similar images correct a guess."""

from typing import Annotated, Any

from pydantic import Field
from torch import Tensor

from ssal_cli.common.settings import Count, Fraction, Positive, Weight
from ssal_cli.data.batch import Task
from ssal_cli.methods.base import Step
from ssal_cli.methods.guessing import ALIGNED, LOW_THRESHOLD, Aligned, Softness, Thresholded, Window
from ssal_cli.methods.parts.heads import Projection

ProjectionWidth = Annotated[Count, Field(description="Width of the projection in which images are compared")]
Contrast = Annotated[Positive, Field(description="Temperature of similarities between projections")]


class Similarity(Thresholded):
    """Soft targets, smoothed by remembered images that lie near in a learnt projection."""

    class Config(Thresholded.Config):
        da: Aligned = True
        da_window: Window = 32
        temperature: Softness = 1
        projection: ProjectionWidth = 64
        contrast: Contrast = 0.2
        similarity_weight: Weight = Field(1, description="Of the loss on the projections")
        smoothing: Fraction = Field(0.1, description="Share of the target that comes from similar images")
        warmup: Fraction = Field(0.005, description="Share of the run before smoothing starts")

    presets = {
        "fast": ALIGNED | LOW_THRESHOLD | {"method.warmup": 0.1, "head.steps": 450},
        "usb": {"full.ema": 0.999},
    }

    def __init__(self, config: Any, task: Task, width: int) -> None:
        super().__init__(config, task, width)
        self.classes, self.project = task.classes, Projection(width, config.projection)

    def compare(self, projections: Tensor, others: Tensor) -> Tensor:
        """Logits of which of the others each projection is."""
        return (projections / self.config.contrast) @ others.T

    def smoothing(self, step: Step) -> Tensor:
        return self.config.smoothing * (step.progress >= self.config.warmup)
