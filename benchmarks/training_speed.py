"""Time a FixMatch step with its data pipeline, augmentation and embedding, on random images and weights."""

import argparse
import os
import tempfile
import time

import numpy as np
import torch

from ssal_cli.batch import Task
from ssal_cli.data.augment import DRAWS, Augment, AugmentConfig
from ssal_cli.data.features import CachedFeatures, ReadyFeatures
from ssal_cli.data.images import Images
from ssal_cli.hardware import describe, pick_device, pick_precision
from ssal_cli.sources.decode import Decoding
from ssal_cli.training.resolve import resolve
from ssal_cli.training.trainer import Trainer

CASES = {
    "`fast`, cached features": {"preset": "fast"},
    "`fast`, LoRA": {"preset": "fast", "tune": "lora"},
    "`classic`, WRN-28-2": {"preset": "classic", "backbone": "wrn-28-2"},
    "`classic`, WRN-28-8": {"preset": "classic"},
    "`usb`": {"preset": "usb"},
    "`accurate`": {"preset": "accurate"},
}
CASES_ON_A_CPU = 3
CLASSES, LABELS = 100, 200


def seconds_per_call(work, device, seconds):
    def finish():
        if device.type == "cuda":
            torch.cuda.synchronize()

    for _ in range(6 if device.type == "cuda" else 1):
        work()
    finish()
    started, calls = time.perf_counter(), 0
    while time.perf_counter() - started < seconds:
        work()
        calls += 1
    finish()
    return (time.perf_counter() - started) / calls


def random_images(count, seed=0):
    rng = np.random.default_rng(seed)
    pixels = rng.integers(0, 256, (count, 32, 32, 3), np.uint8)
    images = Images(rng.integers(0, 2**63, count, np.uint64), pixels.__getitem__, Decoding(32))
    images.pixels(np.arange(count))
    return images


def build_loop(settings, images, device):
    config = resolve({"ssl": "fixmatch", "weights": "random", "device": str(device), **settings})
    width = 768 if config.preset == "accurate" else 384
    features = ReadyFeatures(
        lambda: np.random.default_rng(0).standard_normal((len(images), width), np.float32)
    )
    task = Task(CLASSES, len(images), torch.arange(LABELS), torch.arange(LABELS) % CLASSES)
    trainer = Trainer(config, task, features, images, device)
    return trainer.build_loop(len(trainer.phases) - 1, torch.ones(len(images)))


def time_steps(images, device, seconds):
    variants = {"Step, ms": {}, "With `--fa`": {"fa": True}}
    if device.type == "cuda":
        variants["As a CUDA graph"] = {"cuda_graph": True}
    print(f"| Setting | Labelled + unlabelled | {' | '.join(variants)} |\n|{'---|' * (2 + len(variants))}")
    for name, settings in list(CASES.items())[: None if device.type == "cuda" else CASES_ON_A_CPU]:
        times = []
        for variant in variants.values():
            loop = build_loop(settings | variant, images, device)
            times.append(f"{1000 * seconds_per_call(loop.advance, device, seconds):.1f}")
        batch = loop.stage.labeled_batch
        print(
            f"| {name} | {batch} + {batch * loop.stage.unlabeled_ratio} | {' | '.join(times)} |", flush=True
        )


def time_augmentation(images, device, seconds, batch=448):
    augment, rng = Augment(AugmentConfig()), np.random.default_rng(0)
    pixels = torch.from_numpy(images.pixels(np.arange(batch))).to(device)

    def pairs():
        augment.weak(pixels, rng.random((batch, DRAWS))).float()
        augment.strong(pixels, rng.random((batch, DRAWS)))

    print(
        f"\nWeak and strong pairs at 32 px: {batch / seconds_per_call(pairs, device, seconds):,.0f} a second"
    )


def time_embedding(device):
    for seed, preset in enumerate(("fast", "accurate") if device.type == "cuda" else ("fast",), 1):
        images = random_images(20_000 if device.type == "cuda" else 1_000, seed)
        config = resolve({"preset": preset, "weights": "random"})
        features = CachedFeatures(
            images, config.encoder, Augment(config.augment), device, pick_precision(device)
        )
        features.strong(np.arange(min(len(images), 64)), 0)
        started = time.perf_counter()
        features.plain()
        print(f"Embedding, `{preset}`: {len(images) / (time.perf_counter() - started):,.0f} images a second")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--seconds", type=float, default=2, help="For each figure.")
    options = parser.parse_args()
    device = pick_device(options.device)
    print(f"{describe(device)}, {pick_precision(device)}, torch {torch.__version__}\n")
    with tempfile.TemporaryDirectory() as cache:
        os.environ["SSAL_CACHE_DIR"] = cache
        images = random_images(5_000)
        time_steps(images, device, options.seconds)
        time_augmentation(images, device, options.seconds)
        time_embedding(device)


if __name__ == "__main__":
    main()
