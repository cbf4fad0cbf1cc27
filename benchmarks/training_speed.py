"""ssal's FixMatch step with its data pipeline, and its augmentation alone."""

from typing import NamedTuple

import numpy as np
import torch
from torch import nn

from benchmarks.bench import Bench
from benchmarks.networks import CASES, config_of, stand_in
from benchmarks.synthetic import SIDE, decoded_images
from benchmarks.timing import seconds_per_call
from ssal_cli.compute.devices import pick_device
from ssal_cli.compute.host import keep_freed_memory
from ssal_cli.data.augment import Augment, AugmentConfig
from ssal_cli.data.batch import Task, View
from ssal_cli.encoders import EncoderSpec, open_encoder
from ssal_cli.features.cached import CachedFeatures
from ssal_cli.training.feeds import ImageFeed
from ssal_cli.training.trainer import Trainer

LABELS_A_CLASS = 2
MOST_STEPS = 1_000_000
"""A loop cannot go past its last step, and a quick one takes thousands while it is timed."""
PAIRS = 448
"""In a batch that is only augmented."""


class Step(NamedTuple):
    seconds: float
    weights: int
    labeled: int
    unlabeled: int

    @property
    def batch(self) -> str:
        return f"{self.labeled} + {self.unlabeled}"


def count_weights(network: nn.Module) -> int:
    return sum(weight.numel() for weight in network.parameters())


def step(bench: Bench, case: str, *changes: tuple[str, object]) -> Step:
    keep_freed_memory()  # As the `ssal` program does.
    config, device = config_of(bench, case, steps=MOST_STEPS, **dict(changes)), pick_device(bench.device)
    classes, images = bench.sizes.classes, decoded_images(bench.sizes.step_pool, bench.sizes.classes)
    backbone = open_encoder(EncoderSpec(name=stand_in(bench, CASES[case].width), size=SIDE, weights="random"))
    features = CachedFeatures(images, backbone, Augment(config.augment), device)
    rows = torch.arange(LABELS_A_CLASS * classes)
    trainer = Trainer(config, Task(classes, len(images), rows, rows % classes), features, images, device)
    loop = trainer.build_loop(len(trainer.phases) - 1, torch.ones(len(images)))
    seconds, labeled = seconds_per_call(loop.advance, bench), loop.stage.labeled_batch
    loop.check()
    return Step(seconds, count_weights(loop.objective.network), labeled, labeled * loop.stage.unlabeled_ratio)


def pairs_a_second(bench: Bench) -> float:
    """ssal normalises inside the network and semilearn in its transforms, so it is added here."""
    device, rng = pick_device(bench.device), np.random.default_rng(0)
    images = decoded_images(bench.sizes.step_pool, bench.sizes.classes)
    feed, views = ImageFeed(images, SIDE, Augment(AugmentConfig()), device), (View.WEAK, View.STRONG)
    feed.load(views)

    def pairs() -> None:
        rows = rng.integers(len(images), size=PAIRS)
        for view in views:
            (feed.view(view, rows, np.zeros_like(rows), rng) - 128.0) / 64

    return PAIRS / seconds_per_call(pairs, bench)
