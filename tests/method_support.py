"""Tiny runs and hand-made steps for the tests of methods."""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from ssal_cli.classifier.network import Output
from ssal_cli.config.resolve import resolve
from ssal_cli.data.batch import Minibatch, Task, View
from ssal_cli.geometry.graph import nearest_neighbours
from ssal_cli.methods import load_method
from ssal_cli.methods.base import Step
from ssal_cli.training.loop import Loop
from ssal_cli.training.trainer import Trainer

POOL, WIDTH, SIDE = 24, 64, 8

W = [[0.96, 0.02, 0.015, 0.005], [0.25, 0.60, 0.13, 0.02], [0.30, 0.20, 0.40, 0.10]]
S = [[0.70, 0.10, 0.10, 0.10], [0.20, 0.50, 0.20, 0.10], [0.40, 0.20, 0.30, 0.10]]
S2 = [[0.50, 0.30, 0.10, 0.10], [0.60, 0.20, 0.10, 0.10], [0.10, 0.20, 0.60, 0.10]]
LABELED = [[0.8, 0.1, 0.05, 0.05]]


class Clusters:
    """Stands for both the images and the cached features of a pool. Row i is of class i % classes."""

    augmented, side = True, SIDE

    def __init__(self, classes: int, size: int = POOL, noise: float = 1) -> None:
        rng = np.random.default_rng(0)
        self.truth = np.arange(size) % classes
        self._features = rng.normal(size=(classes, WIDTH))[self.truth] + noise * rng.normal(
            size=(size, WIDTH)
        )
        self._pixels = rng.integers(0, 256, (size, 3, SIDE, SIDE), dtype=np.uint8)

    def __len__(self) -> int:
        return len(self.truth)

    def pixels(self, rows: np.ndarray) -> np.ndarray:
        return self._pixels[rows]

    def plain(self) -> Tensor:
        return torch.tensor(self._features, dtype=torch.float32)

    def strong(self, rows: np.ndarray, view: int) -> Tensor:
        noise = np.random.default_rng([1, view]).normal(size=self._features.shape)
        return torch.tensor((self._features + noise)[rows], dtype=torch.float32)


def accepts(name: str, setting: str) -> bool:
    return setting in load_method(name).Config.model_fields


def tiny_trainer(
    name: str,
    tune: str = "head",
    overrides: dict[str, Any] | None = None,
    classes: int = 4,
    labeled: tuple[int, ...] | None = None,
    device: str = "cpu",
    steps: int = 4,
) -> Trainer:
    """Four steps of 4 + 8 images. Methods with generations get two rounds."""
    settings = {"ssl": name, "tune": tune, "preset": "fast", "device": "cpu", "backbone": "wrn-10-1"}
    settings |= {"weights": "random", "image_size": SIDE, "network.adapter_width": 16, "realign.queue": 2}
    settings |= {"precision": "auto" if device == "cuda" else "float32"}
    for stage in ("head", "lora", "full"):
        settings |= {f"{stage}.steps": steps, f"{stage}.labeled_batch": 4, f"{stage}.unlabeled_ratio": 2}
    if accepts(name, "rounds"):
        settings["method.rounds"] = 2
    rows = torch.tensor(labeled or range(2 * classes))
    task, pool = Task(classes, POOL, rows, rows % classes), Clusters(classes)
    where = torch.device("cuda", 0) if device == "cuda" else torch.device(device)
    return Trainer(resolve(settings | (overrides or {})), task, pool, pool, where)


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
