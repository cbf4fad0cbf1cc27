"""Training a round's model."""

import hashlib
import json
import platform
import time
from collections.abc import Mapping
from contextlib import nullcontext
from importlib.metadata import version
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import save

from ssal_cli import __version__
from ssal_cli.classifier.network import Output, trained_state
from ssal_cli.common.errors import SsalError, UsageError
from ssal_cli.common.files import checksum, write_file
from ssal_cli.common.progress import note, warn
from ssal_cli.compute import ranks
from ssal_cli.compute.devices import describe
from ssal_cli.config.overrides import ABOUT_THE_IMAGES, REMEMBERED, with_remembered
from ssal_cli.config.resolve import resolve
from ssal_cli.data.batch import Task
from ssal_cli.ingest.files import set_aside_faulty
from ssal_cli.methods import load_method
from ssal_cli.project.hdf5 import write_arrays
from ssal_cli.project.outputs import EMBEDDINGS, WEIGHTS
from ssal_cli.project.store import Project
from ssal_cli.training.checkpoint import Checkpoint
from ssal_cli.training.config import TrainConfig
from ssal_cli.training.trainer import Trained, Trainer
from ssal_cli.workspace.inputs import Inputs

UNSEEN_LOGIT = -1e4
"""Of a class that has no label yet, and so no row in the head."""
COLLAPSE_SHARE = 0.9
RARELY_USED = 0.01


def configure(project: Project, overrides: Mapping[str, Any]) -> tuple[TrainConfig, dict[str, Any]]:
    """The settings, and those of them that the project is to remember."""
    given = with_remembered(project.state, overrides)
    if project.state.side is None:
        given = {"tune": "head"} | given
    config = resolve(given)
    if project.state.side is None and config.tune != "head":
        raise UsageError("This project has ready-made features and no images, so only --tune head works.")
    # What the preset chose is not pinned, so that another backbone brings its own defaults.
    pinned = {"preset", "backbone", *given}
    remembered = {key: getattr(config, key) for key in REMEMBERED if key in pinned}
    return config, remembered | {key: attrgetter(key)(config) for key in ABOUT_THE_IMAGES if key in given}


def train(project: Project, overrides: Mapping[str, Any]) -> dict[str, Any]:
    started = time.perf_counter()
    with project.writing() if ranks.leads() else nullcontext():
        state = project.state
        config, remembered = configure(project, overrides)
        task, classes = _task(project)
        if ranks.from_lead(lambda: set_aside_faulty(project)):
            project.refresh()
            task, classes = _task(project)
        inputs = Inputs(state, project.pool, config)
        trainer = Trainer(config, task, inputs.features, inputs.images, inputs.device, inputs.remember)
        if state.pending:
            warn(f"{len(state.pending):,} selected images have no label yet. `ssal label` adds them.")
        hardware = f"{describe(inputs.device)}, {str(inputs.precision).removeprefix('torch.')}"
        if ranks.count() > 1:
            hardware = f"{ranks.count()} processes, each {hardware}"
        note(f"Training {config.ssl} on {len(task.targets):,} labels ({config.tune}; {hardware}).")
        checkpoint = Checkpoint(project.folder / "checkpoint.pt", _identity(project, config, task))
        _require_same_run(checkpoint.identity, inputs)
        trained = trainer.run(checkpoint)
        output = trained.predictor.pool()
        if not ranks.leads():
            return ranks.from_lead(dict)  # The lead's result, from the last line.

        folder = project.round_folder(state.round) / f"model-{state.events}"
        predicted = _save(project, folder, trained, output, classes)
        used = trained.pseudo_labels.used
        result: dict[str, Any] = {
            "round": state.round,
            "ssl": config.ssl,
            "labeled": len(task.targets),
            "steps": trained.steps,
            "resumed_at": trained.resumed_at,
            "seconds": round(time.perf_counter() - started, 2),
            "unlabeled_used": used,
            "variant": load_method(config.ssl).feature_variant if config.tune == "head" else None,
            "warnings": _signs_of_collapse(predicted, classes, used),
        }
        versions = {name: version(name) for name in ("torch", "timm", "numpy")}
        project.commit(
            {
                "event": "train",
                **result,
                "folder": str(folder.relative_to(project.folder)),
                "classes": classes,
                "checksum": checksum(folder / WEIGHTS),
                "backbone_key": _encoder_key(project, config),
            }
            | {"settings": config.model_dump(), "remembered": remembered, "last_step": trained.log}
            | {"predicted": predicted.tolist(), "hardware": hardware}
            | {"versions": {"ssal": __version__, "python": platform.python_version(), **versions}}
        )
        checkpoint.path.unlink(missing_ok=True)
    for warning in result["warnings"]:
        warn(warning)
    return ranks.from_lead(
        lambda: result | {"embeddings": str(folder / EMBEDDINGS), "next": project.next_command()}
    )


def _task(project: Project) -> tuple[Task, list[str]]:
    """Only classes that have a label are trained."""
    labels = project.state.labels
    seen = set(labels.values())
    classes = [name for name in project.state.classes if name in seen]
    if len(classes) < 2:
        raise UsageError(
            f"Training needs labels of two classes or more, and there are labels of {len(classes)}. "
            f"Run `{project.next_command()}` first."
        )
    ids, index = sorted(labels), {name: number for number, name in enumerate(classes)}
    targets = torch.tensor([index[labels[image]] for image in ids])
    return Task(
        len(classes), len(project.pool), torch.from_numpy(project.pool.rows_of(ids)), targets
    ), classes


def _encoder_key(project: Project, config: TrainConfig) -> str | None:
    """Ready-made features have no encoder, and asking for its key would download one."""
    return None if project.state.side is None else config.encoder.key


def _identity(project: Project, config: TrainConfig, task: Task) -> str:
    settings = [__version__, config.model_dump(), _encoder_key(project, config)]
    digest = hashlib.sha256(json.dumps(settings).encode())
    for array in (project.pool.digests, task.labeled_rows.numpy(), task.targets.numpy()):
        digest.update(array.tobytes())
    return digest.hexdigest()


def _require_same_run(identity: str, inputs: Inputs) -> None:
    """Ranks that differed would train on, and give a wrong model without a sign."""
    own = {"settings, images, labels or version of ssal": identity}
    own |= {"device (see --device)": inputs.device.type, "precision (see --set)": str(inputs.precision)}
    for name, value in ranks.from_lead(lambda: own).items():
        if own[name] != value:
            raise UsageError(
                f"This process and the first differ in their {name}. "
                "Run the same command on every machine, on a project folder that they share."
            )


def _save(project: Project, folder: Path, trained: Trained, output: Output, classes: list[str]) -> np.ndarray:
    """Write the model and all that `select` needs. Returns how many pool images each class is given."""
    network = trained.predictor.network
    if not output.logits.sum().isfinite():
        raise SsalError(
            "The trained model's outputs are not finite, so it was not saved. Lower the learning rates."
        )
    columns = [project.state.classes.index(name) for name in classes]

    def for_all_classes(values: torch.Tensor, axis: int, fill: float) -> np.ndarray:
        if len(columns) == len(project.state.classes):
            return values.detach().cpu().numpy()
        shape = [
            len(project.state.classes) if each == axis else size for each, size in enumerate(values.shape)
        ]
        return torch.full(shape, fill).index_copy_(axis, torch.tensor(columns), values.detach().cpu()).numpy()

    weight, bias = network.head.as_linear()
    pseudo = trained.pseudo_labels
    arrays = {
        "ids": project.pool.ids,
        "embeddings": output.features.cpu().numpy(),
        "logits": for_all_classes(output.logits, 1, UNSEEN_LOGIT),
        "head_weight": for_all_classes(weight, 0, 0.0),
        "head_bias": for_all_classes(bias, 0, UNSEEN_LOGIT),
        "trained_columns": np.array(columns),
        "labeled_ids": np.array(sorted(project.state.labels)),
        "pseudo/ids": project.pool.ids[pseudo.rows],
        "pseudo/labels": np.array(columns)[pseudo.labels],
        "pseudo/weights": pseudo.weights,
    }
    write_arrays(folder / EMBEDDINGS, {**arrays, "classes": project.state.classes})
    state = {name: value.cpu().contiguous() for name, value in trained_state(network).items()}
    write_file(folder / WEIGHTS, save(state))
    return np.bincount(output.logits.argmax(1).cpu().numpy(), minlength=len(classes))


def _signs_of_collapse(predicted: np.ndarray, classes: list[str], used: float | None) -> list[str]:
    signs = []
    if predicted.max() > COLLAPSE_SHARE * predicted.sum():
        signs.append(
            f"The model may have collapsed: it calls {predicted.max() / predicted.sum():.0%} of the pool "
            f"{classes[predicted.argmax()]!r}. If that is too many, try --da or --ssl supervised."
        )
    if used is not None and used < RARELY_USED:
        signs.append("Almost no unlabelled image was used. Lower the threshold, or try --ssl auto.")
    return signs
