"""Tiny runs and hand-made steps for the tests of methods."""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from ssal_cli.classifier.network import Output
from ssal_cli.data.batch import Minibatch, Task, View
from ssal_cli.geometry.graph import nearest_neighbours
from ssal_cli.methods import load_method
from ssal_cli.methods.base import Step
from ssal_cli.testing.methods import POOL
from ssal_cli.testing.methods import tiny_trainer as tiny_trainer
from ssal_cli.training.loop import Loop
from ssal_cli.training.trainer import Trainer

W = [[0.96, 0.02, 0.015, 0.005], [0.25, 0.60, 0.13, 0.02], [0.30, 0.20, 0.40, 0.10]]
S = [[0.70, 0.10, 0.10, 0.10], [0.20, 0.50, 0.20, 0.10], [0.40, 0.20, 0.30, 0.10]]
S2 = [[0.50, 0.30, 0.10, 0.10], [0.60, 0.20, 0.10, 0.10], [0.10, 0.20, 0.60, 0.10]]
LABELED = [[0.8, 0.1, 0.05, 0.05]]


def accepts(name: str, setting: str) -> bool:
    return setting in load_method(name).Config.model_fields


def last_loop(trainer: Trainer) -> Loop:
    """The loop of the last phase, untrained."""
    return trainer.build_loop(len(trainer.phases) - 1, torch.ones(POOL))


def tensor(values: Any) -> Tensor:
    return torch.as_tensor(values, dtype=torch.float32)


def output(probabilities: Any, features: Any = None) -> Output:
    """The logits are the logs of these probabilities, and so are the features unless given."""
    logits = tensor(probabilities).log()
    return Output(logits if features is None else tensor(features), logits)


def build(
    name: str, classes: int = 4, pool: int = 10, targets: tuple[int, ...] = (0,), **settings: Any
) -> Any:
    """With the paper's defaults. The first rows of the pool are the labelled ones."""
    method = load_method(name)
    task = Task(classes, pool, torch.arange(len(targets)), torch.tensor(targets))
    return method(method.Config(**settings), task, classes)


def hand_step(
    outputs: dict[View, Output] | None = None,
    progress: float = 1,
    targets: tuple[int, ...] = (0,),
    rows: tuple[int, ...] = (7, 8, 9),
    inputs: dict[View, Tensor] | None = None,
    network: Callable[[Tensor], Output] | None = None,
) -> Step:
    """By default the views are W, S and S2. The run is so long that published momenta hold."""
    views = {View.LABELED: LABELED, View.WEAK: W, View.STRONG: S, View.WEAK2: S, View.STRONG2: S2}
    places = torch.arange(len(targets))
    batch = Minibatch(
        inputs or {}, places, torch.zeros_like(places), torch.tensor(targets), torch.tensor(rows)
    )
    encoded = {view: output(values) for view, values in views.items()} | (outputs or {})
    return Step(batch, encoded, network, network, network, torch.tensor(float(progress)), 10**9)


def as_logits(inputs: Tensor) -> Output:
    """A network that takes its inputs for logits."""
    return Output(inputs, inputs)


def predicting(pool: Output, head: Callable[[Tensor], Tensor] | None = None) -> Any:
    return SimpleNamespace(
        pool=lambda: pool,
        neighbours=lambda features, k: nearest_neighbours(features, k)[0],
        network=SimpleNamespace(head=head),
    )


class Fixed(torch.nn.Module):
    """A head that always predicts these probabilities."""

    def __init__(self, probabilities: Any) -> None:
        super().__init__()
        self.logits = tensor(probabilities).log()

    def forward(self, features: Tensor) -> Tensor:
        return self.logits


class Unit(torch.nn.Module):
    """A projection that only scales to unit length."""

    def forward(self, features: Tensor) -> Tensor:
        return F.normalize(features)


def check(actual: Any, expected: Any, tolerance: float = 1e-5) -> None:
    torch.testing.assert_close(tensor(actual).detach(), tensor(expected), atol=tolerance, rtol=0)
