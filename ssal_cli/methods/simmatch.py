import torch
from pydantic import Field
from torch import Tensor
from torch.nn import functional as F

from ssal_cli.common.settings import Rate
from ssal_cli.data.batch import Task, View
from ssal_cli.methods.base import Losses, Predictor, Step
from ssal_cli.methods.parts.losses import normalize
from ssal_cli.methods.parts.state import write_rows
from ssal_cli.methods.similarity import Contrast, ProjectionWidth, Similarity


class SimMatch(Similarity):
    """SimMatch (Zheng et al., 2022): both views should agree on the class and on the nearest labelled images.

    Each of the two guesses corrects the other. The bank starts from the labelled images' projections and
    not at random. The first epoch's warm-up is a share of the run.
    """

    class Config(Similarity.Config):
        projection: ProjectionWidth = 128
        contrast: Contrast = 0.1
        bank_momentum: Rate = Field(0.7, description="Of a labelled image's projection, at each visit")

    bank: Tensor
    targets: Tensor

    def __init__(self, config: Config, task: Task, width: int) -> None:
        super().__init__(config, task, width)
        self.register_buffer("bank", torch.zeros(len(task.targets), config.projection))
        self.register_buffer("targets", task.targets.clone())

    @torch.no_grad()
    def prepare(self, predictor: Predictor) -> None:
        super().prepare(predictor)
        self.bank.copy_(self.project(predictor.labeled(View.LABELED, 0).features))

    def forward(self, step: Step) -> Losses:
        guess = self.guess(step)
        with torch.no_grad():
            nearness = self.compare(self.project(step[View.WEAK].features), self.bank).softmax(1)
        votes = nearness @ F.one_hot(self.targets, self.classes).float()
        losses = self.learn(guess.lerp(votes, self.smoothing(step)), step)
        # A copy, since the bank changes before the backward pass.
        logits = self.compare(self.project(step[View.STRONG].features), self.bank.clone())
        instance = F.cross_entropy(logits, normalize(nearness * guess.index_select(1, self.targets)))
        self._remember(step)
        return losses | {"instance": self.config.similarity_weight * instance}

    @torch.no_grad()
    def _remember(self, step: Step) -> None:
        latest, places = self.project(step[View.LABELED].features), step.batch.labeled
        write_rows(self.bank, places, F.normalize(latest.lerp(self.bank[places], self.config.bank_momentum)))
