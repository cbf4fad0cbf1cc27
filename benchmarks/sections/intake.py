"""`init` on 12-megapixel JPEGs, against the last release and torchvision's ImageFolder."""

import time
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from benchmarks.bench import Bench
from benchmarks.command import Cli
from benchmarks.findings import Findings, Target
from benchmarks.release import RELEASE, released_cli
from benchmarks.timing import apart


def measure(bench: Bench, findings: Findings) -> None:
    folder, count = bench.new_folder(), bench.sizes.large_photos
    _write_photos(folder / "photos", count)
    ours, released = Cli(bench.new_folder())("init", folder), released_cli(bench)("init", folder)
    theirs = apart(_image_folder_seconds, bench, folder)
    findings.table(
        "Reading large photos",
        f"Seconds for {count:,} JPEGs of 12 megapixels. ssal's are those of `init`, with an empty cache.",
        *("ImageFolder, without its imports", f"ssal {RELEASE}", "ssal", "Its peak memory, GB"),
    ).add(theirs, released.seconds, ours.seconds, ours.gigabytes)
    for other, seconds, bound in ((RELEASE, released.seconds, 1), ("torchvision", theirs, 2)):
        findings.add(
            Target(f"`init` on large JPEGs against {other}", bound, "x").judge(seconds / ours.seconds)
        )


def _image_folder_seconds(bench: Bench, folder: Path) -> float:
    from torchvision import datasets, transforms

    started = time.perf_counter()
    resize = transforms.Compose([transforms.Resize((224, 224)), transforms.PILToTensor()])
    images = datasets.ImageFolder(folder, resize)
    for _ in torch.utils.data.DataLoader(images, 4, num_workers=torch.get_num_threads()):
        pass
    return time.perf_counter() - started


def _write_photos(folder: Path, count: int) -> None:
    """Noise at several scales, which compresses to about the size of a camera's file."""
    rng, pixels = np.random.default_rng(0), np.zeros((3000, 4000, 3), np.uint8)
    for shrink, strength in ((200, 140), (20, 60), (4, 30), (1, 12)):
        layer = rng.integers(0, strength, (3000 // shrink, 4000 // shrink, 3), np.uint8)
        pixels += np.asarray(Image.fromarray(layer).resize((4000, 3000), Image.Resampling.BILINEAR))
    folder.mkdir()
    for number in range(count):
        pixels[:64, :64] = rng.integers(0, 256, 3)  # So that no file is a copy of another.
        Image.fromarray(pixels).save(folder / f"{number}.jpg", quality=90)
