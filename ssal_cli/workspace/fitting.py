"""From a project's labels to a classifier, in closed form or through the training loop."""

import hashlib
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import torch
from torch import Tensor

from ssal_cli import __version__
from ssal_cli.classifier.classifier import Classifier
from ssal_cli.classifier.description import Description, ImageInput
from ssal_cli.classifier.network import trained_state
from ssal_cli.classifier.network_head import NetworkHead
from ssal_cli.common.errors import SsalError, UsageError
from ssal_cli.compute import ranks
from ssal_cli.compute.devices import pick_precision
from ssal_cli.data.batch import Task
from ssal_cli.learner import Doubts, HeadOutput, Hints, fit_novelty
from ssal_cli.project.classes import ClassId
from ssal_cli.project.state import State
from ssal_cli.strategies.base import Head
from ssal_cli.training.checkpoint import Checkpoint
from ssal_cli.training.config import TrainConfig
from ssal_cli.training.curves import Curves
from ssal_cli.training.pseudo_labels import PseudoLabels
from ssal_cli.training.trainer import Trainer
from ssal_cli.workspace.encoded import Encoded


@dataclass(frozen=True)
class Lesson:
    """The labels at one moment, as a learner takes them."""

    task: Task
    classes: list[ClassId]
    """In the order of the task's targets."""
    names: list[str]
    none_of_these: int | None
    """The place of that class among them."""

    @classmethod
    def of(cls, state: State, encoded: Encoded, all_classes: bool = False) -> "Lesson":
        """Only classes that have a label are learnt, unless their names are to stand in for labels."""
        labeled = set(state.labels.values())
        grab_bag = state.classes.none_of_these
        classes = [
            each for each in state.classes.ids if each in labeled or (all_classes and each != grab_bag)
        ]
        ids, column = sorted(state.labels), {class_id: place for place, class_id in enumerate(classes)}
        targets = torch.tensor([column[state.labels[image]] for image in ids], dtype=torch.int64)
        task = Task(
            len(classes), len(encoded.catalog), torch.from_numpy(encoded.catalog.rows_of(ids)), targets
        )
        names = [state.classes.name(each) for each in classes]
        return cls(task, classes, names, column.get(grab_bag) if grab_bag else None)


@dataclass(frozen=True)
class Fit:
    """A classifier, what it gives for each pool image, and how its training went."""

    classifier: Classifier
    pool: HeadOutput
    linear: Head
    """From the embeddings to the logits, exactly or nearly."""
    steps: int = 0
    resumed_at: int | None = None
    pseudo_labels: PseudoLabels | None = None
    curves: Curves | None = None
    last_step: dict[str, float] = field(default_factory=dict)
    doubts: Doubts | None = None
    """Only the closed-form learner has them."""


def fit_closed_form(lesson: Lesson, encoded: Encoded, config: TrainConfig, hints: Hints | None = None) -> Fit:
    """`encoded` keeps what the labels do not change, so a second call with it takes a moment."""
    task = lesson.task
    if ranks.count() > 1:  # They share the embedding, and would gather one another's features.
        _require_same_run(_identity(task, encoded, config), encoded)
    fitted = encoded.learner.fit(task.labeled_rows, task.targets, task.classes, lesson.none_of_these, hints)
    return Fit(
        Classifier(_description(lesson, encoded, config, "quick", encoded.width), fitted.head),
        HeadOutput(fitted.embeddings, fitted.logits, fitted.novelty),
        Head(fitted.weight, fitted.bias),
        doubts=fitted.doubts,
    )


def fit_in_loop(lesson: Lesson, encoded: Encoded, config: TrainConfig, checkpoint_file: Path) -> Fit:
    task = lesson.task
    trainer = Trainer(config, task, encoded.features, encoded.images, encoded.device, encoded.remember)
    checkpoint = Checkpoint(checkpoint_file, _identity(task, encoded, config))
    _require_same_run(checkpoint.identity, encoded)
    trained = trainer.run(checkpoint)
    network, output = trained.predictor.network, trained.predictor.pool()
    if not output.logits.sum().isfinite():
        raise SsalError(
            "The trained model's outputs are not finite, so it was not saved. Lower the learning rates."
        )
    with torch.no_grad():
        rows, targets = task.labeled_rows.to(encoded.device), task.targets.to(encoded.device)
        novelty, pool_novelty = fit_novelty(output.features, rows, targets)
        pool = HeadOutput(output.features, output.logits, pool_novelty)
        linear = Head(*network.head.as_linear())
    tuned: dict[str, Tensor] = trained_state(network.encoder) if network.encoder else {}
    network.encoder = None
    classifier = Classifier(
        _description(lesson, encoded, config, "network", network.width), NetworkHead(network, novelty), tuned
    )
    return Fit(
        classifier,
        pool,
        linear,
        trained.steps,
        trained.resumed_at,
        trained.pseudo_labels,
        trained.curves,
        trained.log,
    )


def _description(
    lesson: Lesson, encoded: Encoded, config: TrainConfig, head: Literal["quick", "network"], width: int
) -> Description:
    images = None
    if encoded.encoder and encoded.decoding:
        images = ImageInput(
            encoder=encoded.encoder.spec,
            weights_id=encoded.encoder.weights_id,
            tuning=config.tune,
            lora_rank=config.network.lora_rank,
            side=encoded.decoding.side,
            white=encoded.decoding.white,
        )
    return Description(classes=lesson.names, head=head, width=width, images=images)


def _identity(task: Task, encoded: Encoded, config: TrainConfig) -> str:
    """The same for runs that may continue one another."""
    key = encoded.encoder.key if encoded.encoder else None
    digest = hashlib.sha256(json.dumps([__version__, config.model_dump(), key]).encode())
    for array in (encoded.catalog.digests, task.labeled_rows.numpy(), task.targets.numpy()):
        digest.update(array.tobytes())
    return digest.hexdigest()


def _require_same_run(identity: str, encoded: Encoded) -> None:
    """Ranks that differed would train on, and give a wrong model without a sign."""
    own = {
        "settings, images, labels or version of ssal": identity,
        "device (see --device)": encoded.device.type,
        "precision (see --set)": str(pick_precision(encoded.device, encoded.precision)),
    }
    for name, value in ranks.from_lead(lambda: own).items():
        if own[name] != value:
            raise UsageError(
                f"This process and the first differ in their {name}. "
                "Run the same command on every machine, on a project folder that they share."
            )
