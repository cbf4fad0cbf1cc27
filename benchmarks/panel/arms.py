"""What the panel compares. Only the answers to picked rows, and the scoring, see the truth."""

import json
import subprocess
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from benchmarks.panel.pools import Case
from ssal_cli.classifier.network_head import NetworkHead
from ssal_cli.config.resolve import Context, resolve, resolve_selection
from ssal_cli.data.batch import Task
from ssal_cli.features.store import ReadyFeatures
from ssal_cli.learner import Fitted, HeadOutput, Hints
from ssal_cli.strategies.base import Head, Pool, choose
from ssal_cli.training.trainer import Trainer

RELEASE_RUN = """
import json, sys
from ssal_cli import api
folder, seed, batches = sys.argv[1], int(sys.argv[2]), json.loads(sys.argv[3])
project = api.init(f"{folder}/pool.npz", f"{folder}/project", per_class=0, seed=seed)
for batch in batches or [0]:
    if batch:
        project.select(batch)
    project.label(None if batch else f"{folder}/labels.csv")
    try:
        project.train(preset="fast")
    except api.UsageError:  # The labels are of one class so far.
        pass
print(json.dumps(project.evaluate()))
"""


class Outcome(NamedTuple):
    """The labelled rows in their order, and a class and a confidence for each test image."""

    rows: Tensor
    guesses: Tensor
    confidence: Tensor


def on_labels(case: Case, rows: Tensor, hints: Hints | None = None) -> Outcome:
    fitted, classes = _fit(case, rows, hints)
    return _outcome(rows, classes, fitted.head(case.test.features))


def on_picks(
    case: Case, totals: Sequence[int], strategy: str, seed: int, hints: Hints | None = None
) -> Iterator[Outcome]:
    """From a cold start, a round for each total. A foreign image is answered with "none of these"."""
    embeddings, truth = case.learner.embeddings, case.pool.truth
    rows, labels = truth[:0], torch.full_like(truth, -1)
    fitted, classes = _fit(case, rows, hints) if hints else (None, truth[:0])
    for total in totals:
        pool = Pool(
            embeddings=embeddings,
            labels=labels,
            eligible=labels < 0,
            classes=len(classes),
            frozen=lambda: case.pool.features,
            smoothed=lambda: embeddings,
        )
        if fitted:
            pool.head, pool.logits, pool.novelty = (
                Head(fitted.weight, fitted.bias),
                fitted.logits,
                fitted.novelty,
            )
            pool.none_of_these = _grab_bag(case, classes)
        if total > len(rows):
            chooser = resolve_selection({"strategy": strategy}).strategy
            rows = torch.cat([rows, choose(chooser, pool, total - len(rows), 1000 * seed + len(rows)).rows])
            labels[rows] = truth[rows]
            fitted, classes = _fit(case, rows, hints)
        assert fitted
        yield _outcome(rows, classes, fitted.head(case.test.features))


def supervised(case: Case, rows: Tensor, seed: int) -> Outcome:
    """`ssal train --ssl supervised`, with the plain softmax as its confidence."""
    classes, targets = case.pool.truth[rows].unique(return_inverse=True)
    config = resolve({"preset": "fast", "ssl": "supervised", "seed": seed}, Context(side=None))
    features = ReadyFeatures(case.pool.features.numpy().copy)
    task = Task(len(classes), len(case.pool.truth), rows, targets)
    network = Trainer(config, task, features, None, torch.device("cpu")).run().predictor.network
    with torch.no_grad():
        return _outcome(rows, classes, NetworkHead(network, None).eval()(case.test.features))


def released(source: Path, case: Case, given: Tensor | Sequence[int], seed: int) -> tuple[float, float]:
    """The accuracy and balanced accuracy of another version's default, whose `ssal_cli` is in `source`.

    It gets the `given` rows' labels, or makes its own picks up to each of the `given` totals.
    """
    truth, batches, test = case.pool.truth, [], case.test.only(case.test.truth < case.classes)
    with TemporaryDirectory() as folder:
        if isinstance(given, Tensor):
            answers = [f"{row},{truth[row]}" for row in given.tolist()]
            Path(folder, "labels.csv").write_text("\n".join(["id,label", *answers]))
        else:
            batches = np.diff([0, *given]).tolist()
        np.savez(
            Path(folder, "pool.npz"),
            embeddings=case.pool.features,
            labels=truth,
            test_embeddings=test.features,
            test_labels=test.truth,
        )
        command = [sys.executable, "-c", RELEASE_RUN, folder, str(seed), json.dumps(batches)]
        run = subprocess.run(command, cwd=source, capture_output=True, text=True)
    if run.returncode:
        raise RuntimeError(f"The release failed: {run.stderr[-500:]}")
    result = json.loads(run.stdout)
    return result["accuracy"], result["balanced_accuracy"]


def _fit(case: Case, rows: Tensor, hints: Hints | None) -> tuple[Fitted, Tensor]:
    """Also gives the class of each column."""
    classes, targets = case.pool.truth[rows].unique(return_inverse=True)
    if hints:
        classes, targets = torch.arange(case.classes), case.pool.truth[rows]
    return case.learner.fit(rows, targets, len(classes), _grab_bag(case, classes), hints), classes


def _grab_bag(case: Case, classes: Tensor) -> int | None:
    return len(classes) - 1 if classes[-1] == case.classes else None


def _outcome(rows: Tensor, classes: Tensor, output: HeadOutput) -> Outcome:
    chance, columns = output.logits.softmax(1).max(1)
    return Outcome(rows, classes[columns], chance * (1 - output.novelty))
