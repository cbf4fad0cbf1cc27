import torch
from torch import Tensor

from ssal_cli.data.batch import Task
from ssal_cli.methods.base import Losses, Predictor
from ssal_cli.methods.guessing import ALIGNED, Softness, Threshold
from ssal_cli.methods.parts.losses import sharpen, weighted_cross_entropy
from ssal_cli.methods.self_training import Balance, SelfTraining


class NoisyStudent(SelfTraining):
    """Noisy Student (Xie et al., 2020): a teacher labels clean images, and a new student learns noisy ones.

    The student has the teacher's size. Its noise is the strong view and `network.drop_path`, with no
    dropout before the head. Classes are balanced by drawing rare ones more often.
    """

    class Config(SelfTraining.Config):
        threshold: Threshold = 0.3
        temperature: Softness = 1
        balance: Balance = True

    presets = {"fast": ALIGNED | {"method.temperature": 0.5, "head.steps": 300}}
    soft_labels: Tensor

    def __init__(self, config: Config, task: Task, width: int) -> None:
        super().__init__(config, task, width)
        self.register_buffer("soft_labels", torch.zeros(task.pool_size, task.classes))

    def choose(self, predictor: Predictor, generation: int) -> tuple[Tensor, Tensor]:
        guess = self.align(predictor.pool().probabilities)
        self.soft_labels.copy_(sharpen(guess, self.config.temperature or 1))
        return guess.argmax(1), guess.amax(1) > self.config.threshold

    def pool_losses(self, logits: Tensor, rows: Tensor) -> Losses:
        targets = self.soft_labels if self.config.temperature else self.labels
        return {"unlabeled": weighted_cross_entropy(logits, targets[rows], self.trust[rows])}
