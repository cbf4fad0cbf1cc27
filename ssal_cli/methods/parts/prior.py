"""How a pool is divided among the classes, estimated from few labels. Our own design."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from ssal_cli.classifier.network import Output
from ssal_cli.data.batch import Task
from ssal_cli.methods.parts.losses import normalize

SAMPLE_PER_CLASS, LARGEST_SAMPLE = 200, 10_000
NOISE = 0.4
"""With one label a class, the estimated shares of an even pool have about this relative variance."""


def estimate_shares(sample: Tensor, labeled: Tensor, targets: Tensor, classes: int) -> Tensor:
    """Each image of the sample counts for its nearest label's class.

    The labels' own shares would not do: a strategy picks no random sample. The counts are drawn towards
    equal shares as far as so few labels would explain their spread.
    """
    nearest = torch.cat([torch.cdist(block, labeled).argmin(1) for block in sample.split(1024)])
    shares = normalize(targets[nearest].bincount(minlength=classes) + 1.0)
    noise = NOISE * classes / len(targets) + classes / len(sample)
    trust = (1 - (noise / (classes * shares).var()) ** 2).clamp(min=0)
    return torch.lerp(torch.full_like(shares, 1 / classes), shares, trust)


class Prior(nn.Module):
    """Equal shares, until `estimate` is called."""

    shares: Tensor
    estimated: Tensor

    def __init__(self, task: Task) -> None:
        super().__init__()
        self.task = task
        self.register_buffer("shares", torch.full((task.classes,), 1 / task.classes))
        self.register_buffer("estimated", torch.tensor(False))

    def estimate(self, embed: Callable[[np.ndarray], Output]) -> None:
        """Only the first call counts. Later networks have learnt the estimate, and would only repeat it."""
        if self.estimated:
            return
        task, rng = self.task, np.random.default_rng(0)
        sample = np.sort(
            rng.permutation(task.pool_size)[: min(SAMPLE_PER_CLASS * task.classes, LARGEST_SAMPLE)]
        )
        some = rng.permutation(len(task.targets))[:LARGEST_SAMPLE]
        labeled, targets = embed(task.labeled_rows.numpy()[some]).features, task.targets[some]
        self.shares.copy_(
            estimate_shares(embed(sample).features, labeled, targets.to(labeled.device), task.classes)
        )
        self.estimated.fill_(True)
