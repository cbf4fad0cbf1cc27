import math

import torch
from pydantic import Field
from torch import Tensor
from torch.nn import functional as F

from ssal_cli.common.settings import Count, Positive, Rate
from ssal_cli.data.batch import Task
from ssal_cli.methods.base import Predictor
from ssal_cli.methods.guessing import ALIGNED
from ssal_cli.methods.parts.losses import normalize
from ssal_cli.methods.parts.propagation import propagate
from ssal_cli.methods.self_training import Balance, SelfTraining


class LabelPropagation(SelfTraining):
    """Label propagation (Iscen et al., CVPR 2019): labels spread over the graph of nearest neighbours.

    A pseudo-label counts more the lower its entropy. The paper rebuilds the graph every epoch for one
    network; here each graph trains a new one, on the strong view. Classes are balanced by drawing rare
    ones more often, not by weights.
    """

    class Config(SelfTraining.Config):
        neighbours: Count = Field(50, description="Edges from each image")
        power: Positive = Field(3, description="An edge weighs its cosine to this power")
        reach: Rate = Field(0.99, description="Share of a label that each hop passes on")
        iterations: Count = Field(20, description="Of conjugate gradients")
        balance: Balance = True

    feature_variant = (
        "The graph's edges are those of the frozen features; only their weights are the model's."
    )
    presets = {"fast": ALIGNED | {"method.rounds": 1, "method.neighbours": 15, "method.reach": 0.9}}

    def __init__(self, config: Config, task: Task, width: int) -> None:
        super().__init__(config, task, width)
        self.task = task

    def choose(self, predictor: Predictor, generation: int) -> tuple[Tensor, Tensor]:
        config, features = self.config, F.normalize(predictor.pool().features)
        neighbours = predictor.neighbours(features, config.neighbours)
        cosines = torch.stack([torch.linalg.vecdot(features, features[rows]) for rows in neighbours.T], 1)
        # Every class starts with the same mass, however many labels it has.
        seeds = features.new_zeros(len(features), self.classes)
        seeds[self.task.labeled_rows] = normalize(F.one_hot(self.task.targets, self.classes).T.to(seeds)).T
        affinities = cosines.clamp_min(0) ** config.power
        guess = self.align(
            normalize(propagate(neighbours, affinities, seeds, config.reach, config.iterations))
        )
        certainty = (1 - torch.special.entr(guess).sum(1) / math.log(self.classes)).clamp_min(0)
        # A row that no label reached is all zeros, which has no entropy either.
        certainty *= guess.sum(1) > 0.5
        return guess.argmax(1), certainty / certainty.max().clamp_min(1e-12)
