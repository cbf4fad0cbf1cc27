"""Scoring a model. Nothing that is computed here feeds back into training."""

import numpy as np

from ssal_cli.classifier.prediction import Prediction
from ssal_cli.common.errors import UsageError
from ssal_cli.compute.devices import pick_device
from ssal_cli.data.batch import View
from ssal_cli.project.catalog import Catalog
from ssal_cli.project.metrics import Accuracies, Metrics
from ssal_cli.project.state import Model
from ssal_cli.project.store import Project
from ssal_cli.reporting.metrics import margin_error, pseudo_error, pseudo_label_quality, score
from ssal_cli.training.feeds import FeatureConfig
from ssal_cli.workspace.audits import audited_ids
from ssal_cli.workspace.baseline import linear_probe
from ssal_cli.workspace.encoded import Encoded
from ssal_cli.workspace.predictions import load_classifier, predict_foreign, predict_own
from ssal_cli.workspace.probe import predictor_of
from ssal_cli.workspace.truth import pool_truth, truth_of_test_set

WEAK_SAMPLE = 20_000
STRONG_SAMPLE = {"network": 1000, "quick": 100}
"""Unlabelled images for the error terms. The closed-form learner has no strong views but these."""


def measure(project: Project, model: Model, device: str) -> Metrics:
    """Changes nothing in the project."""
    state = project.state
    scored_on, scored, prediction, truth = _scored(project, model, device)
    metrics = Metrics(scored_on=scored_on, scored=len(truth))
    metrics.update(score(prediction, truth))
    # A simulation has `compare` for its baselines.
    if (
        not state.simulation
        and state.is_current(model)
        and (probe := linear_probe(project, model, scored, device))
    ):
        alone = score(probe, truth)
        metrics["baseline"] = Accuracies(
            accuracy=alone["accuracy"], balanced_accuracy=alone["balanced_accuracy"]
        )
    if state.audit:
        metrics["unanswered"] = len(state.audit - state.audit_labels.keys())
    if state.simulation:
        metrics.update(_pseudo_label_quality(project, model))
        metrics.update(_error_terms(project, model, device))
    return metrics


def shuffled(ids: np.ndarray) -> np.ndarray:
    """Always alike, so that the runs on one pool are sampled on the same images."""
    return np.random.default_rng(0).permutation(ids)


def _scored(project: Project, model: Model, device: str) -> tuple[str, Catalog, Prediction, list[str]]:
    """What is scored, in words; its images; the model's prediction for them; and their true classes."""
    state = project.state
    if state.count("test"):
        test = project.catalog("test")
        return "test set", test, predict_foreign(project, model, test, device), truth_of_test_set(project)
    if state.simulation:
        ids = np.setdiff1d(project.pool.ids, project.files_of(model).array("labeled_ids"))
        if not len(ids):
            raise UsageError("There is no test set, and no unlabelled image is left to score on.")
        scored_on, truth = "unlabelled pool", pool_truth(project, ids)
    else:
        ids = audited_ids(project)
        scored_on = "held-out folders" if state.held else "audit batch"
        truth = [state.classes.name(state.audit_labels[image]) for image in ids.tolist()]
    catalog = project.images.only(ids)
    return scored_on, catalog, predict_own(project, model, catalog, device), truth


def _pseudo_label_quality(project: Project, model: Model) -> Metrics:
    files = project.files_of(model)
    if "pseudo/ids" not in files.arrays():
        return Metrics(mask_rate=None, impurity=None)
    outputs = np.searchsorted(files.array("trained_columns"), files.array("pseudo/labels"))
    guesses = np.array(project.state.names_of(model))[outputs]
    right = guesses == np.array(pool_truth(project, files.array("pseudo/ids")), str)
    return pseudo_label_quality(right, files.array("pseudo/weights"))


def _error_terms(project: Project, model: Model, device: str) -> Metrics:
    """The two terms of Yin, Liu and Sun's bound, on a sample of the images that had no label."""
    pool, classifier = project.pool, load_classifier(project, model)
    labeled, head = project.files_of(model).array("labeled_ids"), classifier.description.head
    viewed = FeatureConfig.model_validate(model.training.settings["features"]).strong_rows(len(pool))
    # Sampled before the labelled ones are dropped, so that no later round needs a new strong view.
    many = np.setdiff1d(shuffled(pool.ids)[:WEAK_SAMPLE], labeled)
    few = np.setdiff1d(shuffled(pool.ids[viewed])[: STRONG_SAMPLE[head]], labeled)
    if not (len(many) and len(few)):
        return Metrics()
    if classifier.description.tuned and not project.files_of(model).rows_of(many)[0].all():
        many = few  # Its outputs were dropped, and each would cost a pass through the encoder.
    weak = predict_own(project, model, pool.only(many), device)
    terms = Metrics(pseudo_error=pseudo_error(weak, pool_truth(project, many)))

    rows, where = np.arange(len(few)), pick_device(device)
    if head == "network":
        logits = predictor_of(model, classifier, pool.only(few), where).augmented(rows, View.STRONG, 0).logits
        strong = Prediction.by_class(classifier.classes, logits.cpu().numpy(), np.zeros(len(few)))
    elif project.state.has_images:
        strong = classifier.classify(
            [Encoded.for_model(pool.only(few), classifier, where).features.strong(rows, 0)]
        )
    else:
        return terms
    terms["margin_error"] = margin_error(strong, pool_truth(project, few))
    return terms
