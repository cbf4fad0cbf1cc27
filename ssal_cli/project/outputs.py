"""What a model said about the pool when it was trained. Reading it needs no torch."""

from pathlib import Path

import numpy as np

from ssal_cli.common.errors import SsalError
from ssal_cli.common.files import checksum
from ssal_cli.project.hdf5 import read_array
from ssal_cli.project.state import Model
from ssal_cli.project.store import Project

WEIGHTS, EMBEDDINGS = "model.safetensors", "embeddings.h5"
RETRAIN = "Run `ssal train` again."


def weights_file(project: Project, model: Model) -> Path:
    path = project.folder / model.folder / WEIGHTS
    if model.checksum is not None and path.is_file() and checksum(path) != model.checksum:
        raise SsalError(f"{path} is damaged (its checksum has changed). {RETRAIN}")
    return path


def saved(project: Project, model: Model, name: str, rows: np.ndarray | None = None) -> np.ndarray:
    return read_array(project.folder / model.folder / EMBEDDINGS, name, RETRAIN, rows)


def saved_logits(project: Project, model: Model, ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which of the ascending ids the model has seen, and their logits over `model.classes`."""
    known = saved(project, model, "ids")
    seen = np.isin(ids, known)
    logits = saved(project, model, "logits", np.searchsorted(known, ids[seen]))
    return seen, logits[:, saved(project, model, "trained_columns")]


def probabilities(logits: np.ndarray) -> np.ndarray:
    odds = np.exp(logits - logits.max(1, keepdims=True))
    return odds / odds.sum(1, keepdims=True)


def suggestions(project: Project, ids: list[int]) -> dict[int, tuple[str, float]]:
    """The newest model's class and confidence. Never for an image that scores it: people follow hints."""
    state = project.state
    wanted = np.array(sorted(image for image in ids if not state.scores(image)), np.int64)
    if state.model is None or not len(wanted):
        return {}
    seen, logits = saved_logits(project, state.model, wanted)
    return {
        image: (state.model.classes[row.argmax()], round(float(row.max()), 4))
        for image, row in zip(wanted[seen].tolist(), probabilities(logits), strict=True)
    }
