"""Making a fit the round's model."""

import platform
import shutil
import time
from contextlib import suppress
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from zlib import crc32

import numpy as np
import torch
from torch import Tensor

from ssal_cli import __version__
from ssal_cli.common.errors import SsalError
from ssal_cli.common.files import write_file
from ssal_cli.compute import ranks
from ssal_cli.compute.devices import describe, pick_precision
from ssal_cli.methods import load_method
from ssal_cli.project.change import SettingValues
from ssal_cli.project.events import ModelTrained
from ssal_cli.project.hdf5 import write_arrays
from ssal_cli.project.model_files import DESCRIPTION, OUTPUTS, WEIGHTS
from ssal_cli.project.store import Project
from ssal_cli.training.config import TrainConfig
from ssal_cli.workspace.encoded import Encoded
from ssal_cli.workspace.fitting import Fit, Lesson
from ssal_cli.workspace.goal_labels import drift_from_stored

UNSEEN_LOGIT = -1e4
"""Of a class that has no label yet, and so no row in the head."""
COLLAPSE_SHARE, RARELY_USED = 0.9, 0.01


@dataclass(frozen=True)
class Run:
    """One training, as it began."""

    config: TrainConfig
    remembered: SettingValues
    encoded: Encoded
    lesson: Lesson
    started: float = field(default_factory=time.perf_counter)

    @property
    def hardware(self) -> str:
        precision = pick_precision(self.encoded.device, self.config.precision)
        each = f"{describe(self.encoded.device)}, {str(precision).removeprefix('torch.')}"
        return each if ranks.count() == 1 else f"{ranks.count()} processes, each {each}"


def store_model(project: Project, run: Run, fit: Fit) -> ModelTrained:
    """The caller is inside `project.training()`, and has not refreshed the project since the run began.

    The files are written without the project's lock, which is taken only to commit.
    """
    state, config, lesson = project.state, run.config, run.lesson
    round_number, snapshot = state.round, state.events
    folder = project.round_folder(round_number) / f"model-{snapshot}"
    weights = fit.classifier.weights()
    write_arrays(folder / OUTPUTS, _arrays(project, run, fit))
    write_file(folder / WEIGHTS, weights)
    write_file(folder / DESCRIPTION, fit.classifier.description.model_dump_json(indent=2).encode())

    guesses = fit.pool.logits.argmax(1).cpu().numpy()
    predicted = np.bincount(guesses, minlength=len(lesson.classes))
    used = fit.pseudo_labels.used if fit.pseudo_labels else None
    on_cached_features = config.tune == "head" and not config.closed_form
    drift = drift_from_stored(
        project, run.encoded.catalog.ids, np.array(lesson.classes)[guesses], len(lesson.task.targets)
    )
    with project.writing():
        event = ModelTrained(
            round=round_number,
            snapshot=snapshot,
            folder=folder.relative_to(project.folder).as_posix(),
            checksum=crc32(weights),
            classes=[state.classes.name(class_id) for class_id in lesson.classes],
            predicted=predicted.tolist(),
            drift=drift,
            ssl=config.ssl,
            names=config.uses_names,
            labeled=len(lesson.task.targets),
            steps=fit.steps,
            resumed_at=fit.resumed_at,
            seconds=round(time.perf_counter() - run.started, 2),
            unlabeled_used=used,
            variant=load_method(config.ssl).feature_variant if on_cached_features else None,
            warnings=_signs_of_collapse(lesson, fit, predicted, used),
            last_step=fit.last_step,
            settings=config.model_dump(),
            remembered=run.remembered,
            hardware=run.hardware,
            versions={"ssal": __version__, "python": platform.python_version()}
            | {name: version(name) for name in ("torch", "timm", "numpy")},
        )
        project.commit(event)
    _free_disk(project)
    return event


def _arrays(project: Project, run: Run, fit: Fit) -> dict[str, np.ndarray | list[str]]:
    """All that `select` and `evaluate` need. The logits have a column for every class of the project."""
    classes, ids = project.state.classes, run.encoded.catalog.ids
    place = {class_id: number for number, class_id in enumerate(classes.ids)}
    columns = np.array([place[class_id] for class_id in run.lesson.classes])

    def for_all_classes(values: Tensor, axis: int, fill: float) -> np.ndarray:
        values = values.detach().cpu()
        if len(columns) == len(classes):
            return values.numpy()
        shape = [len(classes) if each == axis else size for each, size in enumerate(values.shape)]
        return torch.full(shape, fill).index_copy_(axis, torch.from_numpy(columns), values).numpy()

    arrays: dict[str, np.ndarray | list[str]] = {
        "ids": ids,
        "embeddings": fit.pool.embeddings.cpu().numpy(),
        "logits": for_all_classes(fit.pool.logits, 1, UNSEEN_LOGIT),
        "novelty": fit.pool.novelty.cpu().numpy(),
        "head_weight": for_all_classes(fit.linear.weight, 0, 0.0),
        "head_bias": for_all_classes(fit.linear.bias, 0, UNSEEN_LOGIT),
        "classes": classes.names,
        "trained_columns": columns,
        "labeled_ids": ids[run.lesson.task.labeled_rows.numpy()],
    }
    if pseudo := fit.pseudo_labels:
        arrays |= {
            "pseudo/ids": ids[pseudo.rows],
            "pseudo/labels": columns[pseudo.labels],
            "pseudo/weights": pseudo.weights,
        }
    if fit.curves:
        arrays |= {"curves/steps": fit.curves.steps, "curves/stages": fit.curves.stages}
        arrays |= {f"curves/values/{name}": values for name, values in fit.curves.values.items()}
    return arrays


def _signs_of_collapse(lesson: Lesson, fit: Fit, predicted: np.ndarray, used: float | None) -> list[str]:
    """One class may well fill a pool. It is a collapse only if it also swallows the other classes' labels."""
    signs = []
    largest, share = int(predicted.argmax()), predicted.max() / predicted.sum()
    others = lesson.task.labeled_rows[lesson.task.targets != largest].to(fit.pool.logits.device)
    if share > COLLAPSE_SHARE and (fit.pool.logits[others].argmax(1) == largest).float().mean() > 0.5:
        signs.append(
            f"The model has collapsed: it calls {share:.0%} of the pool {lesson.names[largest]!r}, even "
            "images that are labelled otherwise. Try another --ssl, or lower learning rates."
        )
    if used is not None and used < RARELY_USED:
        signs.append("Almost no unlabelled image was used. Lower the threshold, or try --ssl auto.")
    return signs


def _free_disk(project: Project) -> None:
    """Remove replaced models, and the pool outputs of earlier rounds, which their weights can give again."""
    state = project.state
    kept = {project.folder / model.folder for model in state.models.values()}
    folders: set[Path] = set(project.folder.glob("rounds/*/model-*"))
    for folder in folders - kept:
        shutil.rmtree(
            folder, ignore_errors=True
        )  # Windows keeps what a reader has open, until the next time.
    for leftover in project.folder.glob(".checkpoint*.partial"):
        leftover.unlink()
    for model in list(state.models.values())[:-1]:
        # A tuned encoder's outputs cost a pass over the pool, and the report maps the last selection's.
        if model.training.settings["tune"] == "head" or model.round < state.round - 1:
            with suppress(OSError, SsalError):
                project.files_of(model).drop_pool_outputs()
