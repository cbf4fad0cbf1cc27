import torch
from pydantic import Field
from torch import Tensor
from torch.nn import functional as F

from ssal_cli.common.settings import Count, Fraction
from ssal_cli.data.batch import Task, Use, View
from ssal_cli.methods.base import Losses, Step
from ssal_cli.methods.guessing import DROPOUT_STRONG
from ssal_cli.methods.parts.losses import normalize
from ssal_cli.methods.parts.state import Queue
from ssal_cli.methods.similarity import Similarity


class CoMatch(Similarity):
    """CoMatch (Li, Xiong and Hoi, 2021): class guesses and projections regularise each other.

    A memory of recent images smooths the guess, and images with like guesses attract across two strong
    views. The memory is sized in images, and the first epoch's warm-up is a share of the run.
    """

    class Config(Similarity.Config):
        memory: Count = Field(2560, description="Recent images that smooth a guess")
        link: Fraction = Field(0.8, description="Agreement from which two guesses are joined in the graph")

    more_views = {View.STRONG2: Use.TRAINED}
    feature_variant = DROPOUT_STRONG
    presets = {
        "fast": {**Similarity.presets["fast"], "method.memory": 1152, "head.steps": 350},
        "usb": {**Similarity.presets["usb"], "method.memory": 512},
    }

    def __init__(self, config: Config, task: Task, width: int) -> None:
        super().__init__(config, task, width)
        self.keys, self.guesses = Queue(config.memory, config.projection), Queue(config.memory, task.classes)

    @torch.no_grad()
    def guess(self, step: Step) -> Tensor:
        guess = super().guess(step)
        keys = self.project(torch.cat([step[View.WEAK].features, step[View.LABELED].features]))
        filled = self.keys.filled
        nearness = self.compare(keys[: len(guess)], self.keys.rows).masked_fill_(~filled, -1e30).softmax(1)
        smoothed = guess.lerp(nearness @ self.guesses.rows, self.smoothing(step) * filled[0])
        self.keys.push(keys)
        self.guesses.push(torch.cat([guess, F.one_hot(step.batch.targets, self.classes).float()]))
        return smoothed

    def extra_losses(self, guess: Tensor, weights: Tensor, step: Step) -> Losses:
        graph = (guess @ guess.T).fill_diagonal_(1)
        logits = self.compare(*(self.project(step[view].features) for view in (View.STRONG, View.STRONG2)))
        loss = F.cross_entropy(logits, normalize(graph * (graph >= self.config.link)))
        return {"graph": self.config.similarity_weight * loss}
