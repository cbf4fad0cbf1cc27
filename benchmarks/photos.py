"""Measure the way from a folder of photos to a classifier. Each measure prints one JSON object.

python -m benchmarks.photos accuracy CLASS_FOLDERS   60 selected labels against 60 random ones, supervised
python -m benchmarks.photos save                     one answer on the page, in a pool of 500,000
python -m benchmarks.photos init                     12-megapixel JPEGs, against torchvision's ImageFolder
"""

import argparse
import io
import json
import os
import re
import statistics
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.client import HTTPConnection
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from PIL import Image

from benchmarks.command import SSAL, Cli
from benchmarks.synthetic import read_table, write_table
from ssal_cli.commands.init import init
from ssal_cli.commands.label import import_labels
from ssal_cli.ingest.intake import Intake
from ssal_cli.project.store import Project, creating
from ssal_cli.sources.decode import digest_of
from ssal_cli.sources.stamps import stamp_of
from ssal_cli.strategies import DEFAULT

CORES = len(os.sched_getaffinity(0))


def accuracy(scratch: Path, options: argparse.Namespace) -> dict[str, Any]:
    """The folder is taken as unlabelled, and its subfolders answer in a person's place.

    Each seed keeps a random fifth out of the project to score on, so that seeds differ in more than training.
    """
    from ssal_cli.commands.predict import predict
    from ssal_cli.commands.select import select
    from ssal_cli.commands.train import train
    from ssal_cli.sources.folders import find_images

    files = [options.folder.absolute() / name for name in find_images(options.folder)]
    truth = {str(file): file.relative_to(options.folder.absolute()).parts[0] for file in files}
    arms = {"defaults": (DEFAULT, {}), "supervised_random": ("random", {"ssl": "supervised"})}
    scores: dict[str, list[float]] = {arm: [] for arm in arms}
    for seed in range(options.seeds):
        order = np.random.default_rng(seed).permutation(list(truth)).tolist()
        pool = write_table(scratch / "pool.csv", ["path"], [[path] for path in order[len(order) // 5 :]])
        test = write_table(scratch / "test.csv", ["path"], [[path] for path in order[: len(order) // 5]])
        for arm, (strategy, training) in arms.items():
            init(scratch / f"{arm}-{seed}", str(pool), seed=seed)
            project = Project(scratch / f"{arm}-{seed}")
            batch = read_table(Path(select(project, options.labels, strategy)["batch"]))
            answers = [[row["id"], truth[row["path"]]] for row in batch]
            import_labels(project, write_table(scratch / "answers.csv", ["id", "label"], answers))
            train(project, training)
            rows = read_table(Path(predict(project, test, scratch / "predicted.csv")["out"]))
            scores[arm].append(
                round(100 * statistics.mean(row["label"] == truth[row["path"]] for row in rows), 2)
            )
    gains = np.subtract(scores["defaults"], scores["supervised_random"])
    spread = round(gains.std(ddof=1), 2) if len(gains) > 1 else None
    return scores | {"gain_in_points": round(gains.mean(), 2), "gain_deviation": spread}


def save(scratch: Path, options: argparse.Namespace) -> dict[str, Any]:
    """Over HTTP, to the real server. Only the images that get a label have a file."""
    ids = np.arange(options.pool)
    paths = [f"{image:07}.png" for image in ids.tolist()]
    columns = {"digests": ids.astype(np.uint64), "stamps": ids.copy()}
    batch = np.random.default_rng(0).choice(ids, options.saves, replace=False).tolist()
    for image in batch:
        Image.new("L", (8, 8), image % 256).save(file := scratch / paths[image])
        columns["digests"][image], columns["stamps"][image] = digest_of(file.read_bytes()), stamp_of(file)
    folder = scratch / "project"
    with creating(folder) as event:
        part = Intake(str(scratch), "pool", ids, paths, [], columns, scratch).store(
            folder, "pool", "images/pool.h5"
        )
        event |= {"source": str(scratch), "simulation": False, "seed": 0, "side": 8, "white": 255}
        event |= {"parts": [part], "classes": ["a"], "labels": []}
    project = Project(folder)
    with project.writing():
        project.commit({"event": "select", "ids": batch, "file": "batch.csv", "remembered": {}})

    times = []
    with _page(folder) as (connection, token):
        connection.request("GET", f"/view?token={token}")
        connection.getresponse().read()
        for image in batch:
            body = json.dumps({"changes": [{"id": image, "was": {}, "now": {"label": "a"}}]}).encode()
            started = time.perf_counter()
            connection.request("POST", f"/save?token={token}", body)
            connection.getresponse().read()
            times.append(round(1000 * (time.perf_counter() - started), 1))
    project.refresh()
    result = {"pool": options.pool, "labels_on_disk": len(project.state.labels)}
    return result | {"median_ms": statistics.median(times), "slowest_ms": max(times)}


@contextmanager
def _page(folder: Path) -> Iterator[tuple[HTTPConnection, str]]:
    command = [*SSAL, "label", "--port", "0", "--project", str(folder)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as server:
        try:
            assert server.stderr
            ((host, token),) = re.findall(r"http://(.+)/\?token=(\S+)", server.stderr.readline())
            yield HTTPConnection(host), token
        finally:
            server.terminate()
            server.communicate()


def intake(scratch: Path, options: argparse.Namespace) -> dict[str, Any]:
    """ssal's time is the whole command's, with an empty cache. torchvision's leaves out its imports."""
    photo, runs = options.photo.read_bytes() if options.photo else _photo(), {}
    for count in (options.files, 10 * options.files):
        (scratch / f"{count}/a").mkdir(parents=True)
        for number in range(count):
            # Bytes after the end of the picture make each file a different one.
            (scratch / f"{count}/a/{number}.jpg").write_bytes(photo + str(number).encode())
        done = Cli(scratch / f"run-{count}")("init", scratch / str(count))
        runs[count] = {"seconds": round(done.seconds, 2), "peak_mib": round(done.gigabytes * 1e9 / 2**20)}

    from torch.utils.data import DataLoader
    from torchvision import datasets, transforms

    started = time.perf_counter()
    resize = transforms.Compose([transforms.Resize((224, 224)), transforms.PILToTensor()])
    folder = datasets.ImageFolder(scratch / str(count), resize)
    read = sum(len(images) for images, _ in DataLoader(folder, 4, num_workers=CORES))
    theirs = round(time.perf_counter() - started, 2)
    result = {"cores": CORES, "file_mb": round(len(photo) / 1e6, 1), "files": read, "ssal": runs}
    return result | {
        "image_folder_seconds": theirs,
        "times_as_fast": round(theirs / runs[count]["seconds"], 2),
    }


def _photo() -> bytes:
    """Noise at several scales, which compresses to about the size of a camera's file."""
    rng, total = np.random.default_rng(0), np.zeros((3000, 4000, 3), np.uint8)
    for shrink, strength in ((200, 140), (20, 60), (4, 30), (1, 12)):
        layer = rng.integers(0, strength, (3000 // shrink, 4000 // shrink, 3), np.uint8)
        total += np.asarray(Image.fromarray(layer).resize((4000, 3000), Image.Resampling.BILINEAR))
    file = io.BytesIO()
    Image.fromarray(total).save(file, "JPEG", quality=90)
    return file.getvalue()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    measures = parser.add_subparsers(required=True)
    for name, measure, numbers in (
        ("accuracy", accuracy, {"seeds": 5, "labels": 60}),
        ("save", save, {"pool": 500_000, "saves": 200}),
        ("init", intake, {"files": 40}),
    ):
        command = measures.add_parser(name)
        command.set_defaults(measure=measure)
        for option, default in numbers.items():
            command.add_argument(f"--{option}", type=int, default=default)
    measures.choices["accuracy"].add_argument("folder", type=Path)
    measures.choices["init"].add_argument(
        "--photo", type=Path, help="A camera's JPEG instead of a made-up one"
    )
    options = parser.parse_args()
    with TemporaryDirectory() as scratch:
        print(json.dumps(options.measure(Path(scratch), options)))


if __name__ == "__main__":
    main()
