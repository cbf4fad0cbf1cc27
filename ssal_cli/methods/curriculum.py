import math

import torch
from torch import Tensor

from ssal_cli.methods.base import Predictor
from ssal_cli.methods.guessing import ALIGNED
from ssal_cli.methods.self_training import Rounds, SelfTraining


class Curriculum(SelfTraining):
    """Curriculum Labeling (Cascante-Bonilla et al., 2021): each round takes a larger share of the pool.

    The most confident images come first, and the last round takes them all. Every network starts from
    the initial weights, pretrained or not. The authors' optional MixUp and class weights are left out.
    """

    class Config(SelfTraining.Config):
        rounds: Rounds = 5

    # One percentile for all classes favours the easy ones, unless the guesses are aligned first.
    presets = {"fast": ALIGNED | {"method.rounds": 4, "head.steps": 250}}

    def choose(self, predictor: Predictor, generation: int) -> tuple[Tensor, Tensor]:
        confidence, labels = self.align(predictor.pool().probabilities).max(1)
        count = math.ceil(int(self.unknown.sum()) * generation / self.config.rounds)
        order = (confidence * self.unknown).argsort(descending=True, stable=True)
        return labels, torch.zeros_like(confidence).index_fill_(0, order[:count], 1)
