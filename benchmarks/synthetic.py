"""Made-up inputs with the shape of real ones."""

import csv
import pickle
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from benchmarks.bench import Bench
from ssal_cli.compute.devices import inner
from ssal_cli.data.images import Images
from ssal_cli.geometry.distances import spans, unit
from ssal_cli.sources.decode import Decoding
from ssal_cli.strategies.base import Head, Pool

WIDTH, CLASSES, SIDE = 384, 100, 32


def pictures(count: int, classes: int, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """A coarse pattern for each class, under noise, and the class of each image."""
    patterns = np.random.default_rng(0).integers(0, 128, (classes, 4, 4, 3), np.uint8)
    labels = np.arange(count) % classes
    pixels = np.random.default_rng([1, seed]).integers(0, 128, (count, SIDE, SIDE, 3), np.uint8)
    pixels += patterns.repeat(SIDE // 4, 1).repeat(SIDE // 4, 2)[labels]
    return pixels, labels


def decoded_images(count: int, classes: int) -> Images:
    """Already in the image cache, as they are after `init`."""
    images = Images(
        np.arange(count, dtype=np.uint64), pictures(count, classes)[0].__getitem__, Decoding(SIDE)
    )
    images.pixels(np.arange(count))
    return images


def write_cifar(folder: Path, count: int, classes: int) -> Path:
    """CIFAR-100's own files, with a test set a fifth the size of the pool."""
    files: dict[str, object] = {"meta": {"fine_label_names": [*map(str, range(classes))]}}
    for seed, (name, size) in enumerate({"train": count, "test": count // 5}.items()):
        pixels, labels = pictures(size, classes, seed)
        files[name] = {"data": pixels.transpose(0, 3, 1, 2).reshape(size, -1), "fine_labels": labels.tolist()}
    for name, content in files.items():
        (folder / name).write_bytes(pickle.dumps(content))
    return folder


def write_photos(folder: Path, count: int, classes: int, seed: int = 0) -> Path:
    """PNG files in folders named after their classes."""
    for number, (pixels, label) in enumerate(zip(*pictures(count, classes, seed), strict=True)):
        (folder / str(label)).mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(folder / f"{label}/{seed}-{number}.png", compress_level=1)
    return folder


def write_features(bench: Bench, count: int, labelled: bool = True) -> Path:
    path = bench.new_folder() / "features.npz"
    labels = np.arange(count) % CLASSES if labelled else np.full(count, -1)
    np.savez(path, embeddings=synthetic_pool(count, 0, torch.device("cpu")).embeddings, labels=labels)
    return path


def write_table(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> Path:
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *rows])
    return path


def read_table(path: Path) -> list[dict[str, str]]:
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


@dataclass
class HeadProbe:
    """Runs the head alone, with dropout for augmentation."""

    embeddings: Tensor
    head: Head
    size: int = 50_000
    variant: str | None = None

    def weights(self) -> list[Tensor]:
        return [self.head.weight]

    def logits(self, rows: np.ndarray) -> Tensor:
        return inner(self.embeddings[rows], *self.head)

    def augmented_logits(self, rows: np.ndarray, view: int) -> Tensor:
        generator = torch.Generator(self.embeddings.device).manual_seed(view)
        kept = torch.empty_like(self.embeddings[0]).bernoulli_(0.9, generator=generator)
        return inner(self.embeddings[rows], self.head.weight * kept, self.head.bias)


def synthetic_pool(size: int, labelled: int, device: torch.device) -> Pool:
    """Unit vectors around class centres. As in real features, a few directions hold most of the spread."""
    torch.manual_seed(0)
    basis = unit(torch.randn(32, WIDTH))
    centres = unit(unit(torch.randn(CLASSES, 32) @ basis) + unit(torch.randn(CLASSES, WIDTH)) / 2)
    classes = torch.arange(size) % CLASSES
    embeddings = torch.empty(size, WIDTH, device=device)
    for block in spans(size, 8192):
        own = centres[classes[block]]
        spread = unit(torch.randn(len(own), 32) @ basis) + unit(torch.randn_like(own)) / 2
        embeddings[block] = unit(own + spread * (0.5 + torch.rand(len(own), 1)))
    labels = torch.where(torch.arange(size) < labelled, classes, -1).to(device)
    pool = Pool(
        embeddings=embeddings, labels=labels, eligible=labels < 0, classes=CLASSES, frozen=lambda: embeddings
    )
    if labelled:
        head = pool.head = Head(20 * centres.to(device), torch.zeros(CLASSES, device=device))
        pool.logits = embeddings @ head.weight.T
        pool.probe = lambda: HeadProbe(embeddings, head)
        # Once there is a model, the frozen features are a second array.
        pool.frozen = cache(embeddings.clone)
    return pool
