"""How good a simulation's pseudo-labels are, by its hidden labels."""

from collections.abc import Callable

import numpy as np

from ssal_cli.classifier.prediction import Prediction
from ssal_cli.compute.devices import pick_device
from ssal_cli.data.batch import View
from ssal_cli.project.metrics import Metrics
from ssal_cli.project.state import Model
from ssal_cli.project.store import Project
from ssal_cli.reporting.metrics import margin_error, pseudo_error, pseudo_label_quality
from ssal_cli.reporting.sampling import shuffled
from ssal_cli.training.feeds import FeatureConfig
from ssal_cli.workspace.encoded import Encoded
from ssal_cli.workspace.predictions import load_classifier, predict_own
from ssal_cli.workspace.probe import predictor_of

TruthOf = Callable[[np.ndarray], list[str]]
"""From pool ids to their hidden labels."""

POOL_SAMPLE = 5000
"""Unlabelled images that stand for the pool, where a model has to predict them again."""
STRONG_SAMPLE = {"network": 1000, "quick": 100}
"""Those for the margin error. The closed-form learner has no strong views but these."""


def diagnostics(project: Project, model: Model, truth_of: TruthOf, device: str) -> Metrics:
    return _pseudo_label_quality(project, model, truth_of) | _error_terms(project, model, truth_of, device)


def _pseudo_label_quality(project: Project, model: Model, truth_of: TruthOf) -> Metrics:
    files = project.files_of(model)
    if "pseudo/ids" not in files.arrays():
        return Metrics(mask_rate=None, impurity=None)
    outputs = np.searchsorted(files.array("trained_columns"), files.array("pseudo/labels"))
    guesses = np.array(project.state.names_of(model))[outputs]
    right = guesses == np.array(truth_of(files.array("pseudo/ids")), str)
    return pseudo_label_quality(right, files.array("pseudo/weights"))


def _error_terms(project: Project, model: Model, truth_of: TruthOf, device: str) -> Metrics:
    """The two terms of Yin, Liu and Sun's bound, on a sample of the images that had no label."""
    pool, classifier = project.pool, load_classifier(project, model)
    labeled, head = project.files_of(model).array("labeled_ids"), classifier.description.head
    viewed = FeatureConfig.model_validate(model.training.settings["features"]).strong_rows(len(pool))
    # Sampled before the labelled ones are dropped, so that no later round needs a new strong view.
    many = np.setdiff1d(shuffled(pool.ids)[:POOL_SAMPLE], labeled)
    few = np.setdiff1d(shuffled(pool.ids[viewed])[: STRONG_SAMPLE[head]], labeled)
    if not len(many):
        return Metrics()
    if len(few) and classifier.description.tuned and not project.files_of(model).rows_of(many)[0].all():
        many = few  # Its outputs were dropped, and each would cost a pass through the encoder.
    weak = predict_own(project, model, pool.only(many), device)
    terms = Metrics(pseudo_error=pseudo_error(weak, truth_of(many)))
    if not len(few):
        return terms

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
    terms["margin_error"] = margin_error(strong, truth_of(few))
    return terms
