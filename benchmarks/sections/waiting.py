"""What a person with real photos waits for, against the last release."""

import shutil
from pathlib import Path
from statistics import median

import numpy as np

from benchmarks.bench import Bench
from benchmarks.command import Cli
from benchmarks.findings import Findings, Target
from benchmarks.release import RELEASE, released_cli
from benchmarks.synthetic import read_table, write_table
from ssal_cli.sources.folders import find_images

LABELS, NEW_IMAGES, REPEATS = 60, 62, 3
FIRST = f"`fast`: from a folder to its first predictions, {LABELS} labels"
LATER = "`fast`: a later round (`select`, `label`, `train`)"
NEW = f"`predict` on {NEW_IMAGES} new images"
TARGETS = {name: Target(f"{name}, against {RELEASE}", 3, "x") for name in (FIRST, LATER, NEW)}


def measure(bench: Bench, findings: Findings) -> None:
    with findings.attempt(*TARGETS.values()):
        pool, batches = _split(bench.real_photos(), bench.new_folder())
        released, ours = (
            _journey(ssal, pool, batches) for ssal in (released_cli(bench), Cli(bench.new_folder()))
        )
        table = findings.table(
            "Waiting, with real photos",
            f"Seconds, from an empty cache, on {len(find_images(pool)):,} photos. A later round and "
            f"`predict` are the median of {REPEATS}.",
            *("Step", f"ssal {RELEASE}", "ssal"),
        )
        for name, seconds in ours.items():
            table.add(name, released[name], seconds)
            if name in TARGETS:
                findings.add(TARGETS[name].judge(released[name] / seconds))


def _split(photos: Path, scratch: Path) -> tuple[Path, list[Path]]:
    """The pool, and folders of images that it does not have."""
    pool, batches = scratch / "pool", [scratch / f"new-{number}" for number in range(REPEATS)]
    for place, name in enumerate(np.random.default_rng(0).permutation(find_images(photos))):
        copy = (batches[place // NEW_IMAGES] if place < REPEATS * NEW_IMAGES else pool) / name
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(photos / name, copy)
    return pool, batches


def _journey(ssal: Cli, pool: Path, batches: list[Path]) -> dict[str, float]:
    """The class folders answer in a person's place."""
    outputs = ssal.project.parent

    def one_round() -> float:
        selected = ssal("select", "--budget", LABELS, "--preset", "fast")
        answers = [
            (row["id"], Path(row["path"]).parts[0]) for row in read_table(Path(selected.result["batch"]))
        ]
        labelled = ssal("label", write_table(outputs / "answers.csv", ("id", "label"), answers))
        return selected.seconds + labelled.seconds + ssal("train").seconds

    def predict(*images: Path) -> float:
        return ssal("predict", *images, "--out", outputs / "predicted.csv").seconds

    return {
        FIRST: ssal("init", pool).seconds + one_round() + predict(),
        LATER: median(one_round() for _ in range(REPEATS)),
        NEW: median(predict(batch) for batch in batches),
        "`predict` on the pool": predict(),
        "`export`": ssal("export", "--out", outputs / "model").seconds,
        "`report`": ssal("report", "--out", outputs / "report.html").seconds,
    }
