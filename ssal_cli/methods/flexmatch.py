import torch
from pydantic import Field
from torch import Tensor

from ssal_cli.data.batch import Task
from ssal_cli.methods.base import Step
from ssal_cli.methods.guessing import ALIGNED, Thresholded
from ssal_cli.methods.parts.losses import histogram
from ssal_cli.methods.parts.state import write_rows


class FlexMatch(Thresholded):
    """FlexMatch (Zhang et al., 2021): a lower threshold for the classes that few images have reached.

    Each pool image remembers the last class that it was given above the full threshold.
    """

    class Config(Thresholded.Config):
        warmup: bool = Field(True, description="Keep thresholds low while most images have no class yet")

    presets = {"fast": ALIGNED | {"method.warmup": False}, "usb": {"full.warmup": 0}}
    reached: Tensor

    def __init__(self, config: Config, task: Task, width: int) -> None:
        super().__init__(config, task, width)
        self.classes, self.spare = task.classes, task.pool_size
        # One class more stands for "none yet". One place more takes the writes of unsure images.
        self.register_buffer("reached", torch.full((task.pool_size + 1,), task.classes))

    def status(self) -> Tensor:
        """How far each class has been learnt, from 0 to 1."""
        reached = self.reached[:-1]
        counts = histogram(reached, self.classes + 1, torch.ones_like(reached, dtype=torch.float32))
        return counts[:-1] / (counts if self.config.warmup else counts[:-1]).max().clamp_min(1)

    def thresholds(self) -> Tensor:
        status = self.status()
        return self.config.threshold * status / (2 - status)

    def weigh(self, guess: Tensor, step: Step) -> Tensor:
        confidence, labels = guess.max(1)
        thresholds = self.thresholds()
        step.log["threshold"] = thresholds.mean()
        accepted, unsure = confidence >= thresholds[labels], confidence < self.config.threshold
        write_rows(self.reached, step.batch.unlabeled.masked_fill(unsure, self.spare), labels)
        return accepted
