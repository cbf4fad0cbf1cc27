"""Scoring each round's final model. Nothing that is computed here feeds back into training."""

from typing import Any

import numpy as np

from ssal_cli.errors import UsageError
from ssal_cli.project import hidden
from ssal_cli.project.hdf5 import read_array
from ssal_cli.project.state import Model
from ssal_cli.project.store import Project
from ssal_cli.reporting.metrics import pseudo_label_quality, score
from ssal_cli.workflow.inputs import EMBEDDINGS, RETRAIN, Inputs, config_of, load_network

IN_HISTORY = ("accuracy", "balanced_accuracy")


def evaluate(project: Project, device: str = "auto") -> dict[str, Any]:
    """Earlier rounds that were never scored are scored too, for the history."""
    with project.writing():
        state, latest = project.state, project.current_model()
        if not (state.count("test") or state.simulation):
            raise UsageError(
                "This project has no test set to score on. `ssal init --test PATH` gives it one."
            )
        for model in state.models.values():
            if model.metrics is None and (model is latest or (project.folder / model.folder).is_dir()):
                metrics = _measure(project, model, device)
                project.commit({"event": "evaluate", "round": model.round, "metrics": metrics})
    history = [
        _describe(model) | {key: model.metrics[key] for key in IN_HISTORY}
        for model in state.models.values()
        if model.metrics
    ]
    return _describe(latest) | (latest.metrics or {}) | {"history": history, "next": project.next_command()}


def _describe(model: Model) -> dict[str, Any]:
    settings = {key: model.settings[key] for key in ("ssl", "fa", "backbone", "tune", "seed")}
    return {"round": model.round, "labeled": model.labeled, **settings}


def _measure(project: Project, model: Model, device: str) -> dict[str, Any]:
    state = project.state

    def saved(name: str) -> np.ndarray:
        return read_array(project.folder / model.folder / EMBEDDINGS, name, RETRAIN)

    pool_truth = np.array(hidden.reveal(project.folder, "pool") if state.simulation else [])
    if state.count("test"):
        config = config_of(model, device)
        predictor = Inputs(state, project.catalog("test"), config).predictor(
            load_network(project, model, config)
        )
        scored_on, logits, truth = (
            "test set",
            predictor.pool().logits.cpu().numpy(),
            hidden.reveal(project.folder, "test"),
        )
    else:
        rest = ~np.isin(saved("ids"), saved("labeled_ids"))
        if not rest.any():
            raise UsageError("There is no test set, and no unlabelled image is left to score on.")
        logits = saved("logits")[rest][:, saved("trained_columns")]
        scored_on, truth = "unlabelled pool", pool_truth[project.pool.rows_of(saved("ids")[rest])].tolist()
    metrics = {"scored_on": scored_on, "scored": len(truth), **score(logits, model.classes, truth)}
    if state.simulation:
        guesses = np.array(model.classes)[np.searchsorted(saved("trained_columns"), saved("pseudo/labels"))]
        right = guesses == pool_truth[project.pool.rows_of(saved("pseudo/ids"))]
        metrics |= pseudo_label_quality(right, saved("pseudo/weights"))
    return metrics
