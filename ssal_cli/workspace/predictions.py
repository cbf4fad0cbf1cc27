"""A stored model's predictions for a catalog, by the cheapest way there is."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from ssal_cli.classifier.classifier import Classifier
from ssal_cli.classifier.prediction import Prediction
from ssal_cli.compute.devices import pick_device
from ssal_cli.data.images import Images
from ssal_cli.data.passes import views_of
from ssal_cli.project.catalog import Catalog
from ssal_cli.project.state import Model
from ssal_cli.project.store import Project
from ssal_cli.workspace.encoded import Encoded
from ssal_cli.workspace.saved import description_of, saved_prediction

CLOSE_CALL, MOST_CLOSE_CALLS = 0.1, 128
"""The gap between the two highest probabilities below which rounding may decide, and how many are redone."""


def load_classifier(project: Project, model: Model) -> Classifier:
    return Classifier.load(description_of(project, model), project.files_of(model).weights())


def features_for(classifier: Classifier, catalog: Catalog, device: torch.device) -> Iterator[Tensor]:
    """What the classifier's head takes, in batches. A frozen encoder's come through the cache."""
    if classifier.description.tuned:
        yield from _embedded(classifier, catalog, np.arange(len(catalog)), device, exact=False)
    else:
        yield Encoded.for_model(catalog, classifier, device).features.plain()


def predict_foreign(project: Project, model: Model, catalog: Catalog, device: str) -> Prediction:
    """For a catalog whose ids are not the pool's, such as the test set."""
    classifier = load_classifier(project, model)
    return classifier.classify(features_for(classifier, catalog, pick_device(device)))


def predict_own(project: Project, model: Model, catalog: Catalog, device: str) -> Prediction:
    """For some of the project's images. What training saved is not computed again."""
    seen, saved = saved_prediction(project, model, catalog.ids)
    if seen.all():
        return saved
    rest = predict_foreign(project, model, catalog.only(catalog.ids[~seen]), device)
    logits, novelty = np.empty((len(seen), len(saved.classes)), np.float32), np.empty(len(seen), np.float32)
    for rows, part in ((seen, saved), (~seen, rest)):
        logits[rows], novelty[rows] = part.logits, part.novelty
    return Prediction(saved.classes, logits, novelty)


def with_close_calls_exact(
    project: Project, model: Model, catalog: Catalog, prediction: Prediction, device: str
) -> Prediction:
    """Features may come in 8 or 16 bits. The closest calls are redone in float32, as an export makes them."""
    second, first = np.partition(prediction.probabilities, -2, axis=1)[:, -2:].T
    closest = np.argsort(first - second, kind="stable")[:MOST_CLOSE_CALLS]
    rows = np.sort(closest[(first - second)[closest] < CLOSE_CALL])
    if not (len(rows) and project.state.has_images):
        return prediction
    classifier = load_classifier(project, model)
    exact = classifier.classify(_embedded(classifier, catalog, rows, pick_device(device), exact=True))
    logits, novelty = prediction.logits.copy(), prediction.novelty.copy()
    logits[rows], novelty[rows] = exact.logits, exact.novelty
    return Prediction(prediction.classes, logits, novelty)


def _embedded(
    classifier: Classifier, catalog: Catalog, rows: np.ndarray, device: torch.device, exact: bool
) -> Iterator[Tensor]:
    described = classifier.description.images
    assert described is not None
    images = Images(catalog.digests, catalog.read, described.decoding)
    title = "Deciding close calls" if exact else "Embedding images"
    with classifier.embedding(device, exact) as embed:
        for _, pixels in views_of(images, rows, described.encoder.size, device, title):
            yield embed(pixels)
