"""Scoring each round's final model. Nothing that is computed here feeds back into training."""

from typing import Any

import numpy as np

from ssal_cli.commands.audit import audited_ids
from ssal_cli.commands.predict import logits_of
from ssal_cli.common.errors import UsageError
from ssal_cli.data.batch import View
from ssal_cli.project import hidden, outputs
from ssal_cli.project.state import Model
from ssal_cli.project.store import Project
from ssal_cli.reporting.interval import wilson
from ssal_cli.reporting.metrics import margin_error, pseudo_error, pseudo_label_quality, score
from ssal_cli.workspace.baseline import linear_probe
from ssal_cli.workspace.inputs import Inputs, config_of, load_network

IN_HISTORY = ("accuracy", "balanced_accuracy")
WEAK_SAMPLE, STRONG_SAMPLE = 20_000, 1000
"""Unlabelled images for the error terms. Strong views may cost a pass through the backbone."""


def evaluate(project: Project, device: str = "auto") -> dict[str, Any]:
    """Earlier rounds that were never scored are scored too, for the history."""
    with project.noting() as keep:
        state, latest = project.state, project.current_model()
        if not (state.count("test") or state.simulation):
            audited_ids(project)
        for model in state.models.values():
            if model.metrics is None and (model is latest or (project.folder / model.folder).is_dir()):
                metrics = measure(project, model, device)
                keep({"event": "evaluate", "round": model.round, "metrics": metrics})
    history = [
        _describe(model) | {key: model.metrics[key] for key in IN_HISTORY}
        for model in state.models.values()
        if model.metrics
    ]
    return _describe(latest) | (latest.metrics or {}) | {"history": history, "next": project.next_command()}


def _describe(model: Model) -> dict[str, Any]:
    settings = {key: model.settings[key] for key in ("ssl", "fa", "backbone", "tune", "seed")}
    return {"round": model.round, "labeled": model.labeled, **settings}


def pool_truth(project: Project, ids: np.ndarray) -> list[str]:
    """A simulation's hidden labels, for scores and the report alone."""
    truth = _truth(project, "pool")
    return [truth[row] for row in project.pool.rows_of(ids).tolist()]


def shuffled(ids: np.ndarray) -> np.ndarray:
    """Always alike, so that the runs on one pool are sampled on the same images."""
    return np.random.default_rng(0).permutation(ids)


def measure(project: Project, model: Model, device: str) -> dict[str, Any]:
    """Changes nothing in the project."""
    state = project.state

    def saved(name: str) -> np.ndarray:
        return outputs.saved(project, model, name)

    if state.count("test"):
        scored_on, truth = "test set", _truth(project, "test")
        scored = project.catalog("test")
        logits = logits_of(project, model, scored, device, own=False)
    elif not state.simulation:
        ids = audited_ids(project)
        scored_on = "held-out folders" if state.held else "audit batch"
        scored = project.images.only(ids)
        logits = logits_of(project, model, scored, device, own=True)
        truth = [state.audit_labels[image] for image in ids.tolist()]
    else:
        rest = ~np.isin(saved("ids"), saved("labeled_ids"))
        if not rest.any():
            raise UsageError("There is no test set, and no unlabelled image is left to score on.")
        logits = saved("logits")[rest][:, saved("trained_columns")]
        scored_on, truth = "unlabelled pool", pool_truth(project, saved("ids")[rest])
    metrics = {"scored_on": scored_on, "scored": len(truth), **score(*_by_class(logits, model), truth)}
    metrics["interval"] = wilson(metrics["accuracy"], len(truth))
    # A simulation has `compare` for this.
    comparable = not state.simulation and model.revision == state.revision
    if comparable and (probe := linear_probe(project, model, scored, device)):
        metrics["baseline"] = {key: score(*probe, truth)[key] for key in IN_HISTORY}
    if state.audit:
        metrics["unanswered"] = len(state.audit - state.audit_labels.keys())
    if state.simulation:
        guesses = np.array(model.classes)[np.searchsorted(saved("trained_columns"), saved("pseudo/labels"))]
        right = guesses == np.array(pool_truth(project, saved("pseudo/ids")), str)
        metrics |= pseudo_label_quality(right, saved("pseudo/weights"))
        metrics |= _error_terms(project, model, device)
    return metrics


def _error_terms(project: Project, model: Model, device: str) -> dict[str, float]:
    """The two terms of Yin, Liu and Sun's bound, on a sample of the images that had no label."""
    ids, config = project.pool.ids, config_of(model, device)
    labeled = outputs.saved(project, model, "labeled_ids")
    # Sampled before the labelled ones are dropped, so that no later round needs a new strong view.
    many = np.setdiff1d(shuffled(ids)[:WEAK_SAMPLE], labeled)
    few = np.setdiff1d(shuffled(ids[config.features.strong_rows(len(ids))])[:STRONG_SAMPLE], labeled)
    if not (len(many) and len(few)):
        return {}
    weak = outputs.saved_logits(project, model, many)[1]
    network = load_network(project, model, config)
    predictor = Inputs(project.state, project.pool.only(few), config).predictor(network)
    strong = predictor.augmented(np.arange(len(few)), View.STRONG, 0).logits.cpu().numpy()
    return {
        "pseudo_error": pseudo_error(*_by_class(weak, model), pool_truth(project, many)),
        "margin_error": margin_error(*_by_class(strong, model), pool_truth(project, few)),
    }


def _by_class(logits: np.ndarray, model: Model) -> tuple[np.ndarray, list[str]]:
    """A model from before a merge has several outputs for one class, and only its best one counts."""
    names = list(dict.fromkeys(model.classes))
    if len(names) < len(model.classes):
        logits = np.stack([logits[:, np.array(model.classes) == name].max(1) for name in names], 1)
    return logits, names


def _truth(project: Project, role: str) -> list[str]:
    return hidden.reveal(project.folder, role, project.state.former)
