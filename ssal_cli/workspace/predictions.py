"""A stored model's predictions for a catalog, by the cheapest way there is. Some ways need no torch."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from ssal_cli.classifier.description import ImageInput
from ssal_cli.classifier.prediction import Prediction
from ssal_cli.common.progress import track
from ssal_cli.data.images import Images
from ssal_cli.project.catalog import Catalog
from ssal_cli.project.state import Model
from ssal_cli.project.store import Project
from ssal_cli.workspace.saved import description_of, saved_prediction

if TYPE_CHECKING:
    import torch
    from torch import Tensor

    from ssal_cli.classifier.classifier import Classifier

MOST_EXACT = 128
"""Images for which `predict` spends the time on float32, which an exported model computes in."""
CLOSE_CALL = 0.1
"""The gap between the two highest probabilities below which rounding may decide."""
GRAPH_BATCH = 64


def load_classifier(project: Project, model: Model) -> Classifier:
    from ssal_cli.classifier.classifier import Classifier

    return Classifier.load(description_of(project, model), project.files_of(model).weights())


def features_for(classifier: Classifier, catalog: Catalog, device: torch.device) -> Iterator[Tensor]:
    """What the classifier's head takes, in batches. A frozen encoder's come through the cache."""
    from ssal_cli.workspace.encoded import Encoded

    if classifier.description.tuned:
        yield from _embedded(classifier, catalog, np.arange(len(catalog)), device, exact=False)
    else:
        yield Encoded.for_model(catalog, classifier, device).features.plain()


def predict_foreign(project: Project, model: Model, catalog: Catalog, device: str) -> Prediction:
    """For a catalog whose ids are not the pool's, such as the test set."""
    from ssal_cli.compute.devices import pick_embedding_device

    classifier = load_classifier(project, model)
    return classifier.classify(features_for(classifier, catalog, pick_embedding_device(device)))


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


def predict_as_exported(
    project: Project, model: Model, catalog: Catalog, device: str, own: bool
) -> Prediction:
    """Features may come in 8 or 16 bits. A few images, or else the closest calls, are done in float32.

    `own` says whether the catalog's ids are the pool's.
    """
    if project.state.has_images and 0 < len(catalog) <= MOST_EXACT:
        return _exact(project, model, catalog, np.arange(len(catalog)), device)
    prediction = (predict_own if own else predict_foreign)(project, model, catalog, device)
    if not project.state.has_images or len(prediction.classes) < 2:
        return prediction
    second, first = np.partition(prediction.probabilities, -2, axis=1)[:, -2:].T
    closest = np.argsort(first - second, kind="stable")[:MOST_EXACT]
    rows = np.sort(closest[(first - second)[closest] < CLOSE_CALL])
    if not len(rows):
        return prediction
    exact = _exact(project, model, catalog, rows, device)
    logits, novelty = prediction.logits.copy(), prediction.novelty.copy()
    logits[rows], novelty[rows] = exact.logits, exact.novelty
    return Prediction(prediction.classes, logits, novelty)


def _exact(project: Project, model: Model, catalog: Catalog, rows: np.ndarray, device: str) -> Prediction:
    """Only torch can tell whether there is a GPU, so `auto` goes by where the model was trained."""
    from ssal_cli.classifier.graphs import Graphs

    description = description_of(project, model)
    on_cpu = device == "cpu" or (device == "auto" and "CPU" in model.training.hardware)
    if on_cpu and (graphs := Graphs.load(description, project.files_of(model).weights())):
        return graphs.classify(_stored_images(description.images, catalog, rows, GRAPH_BATCH))

    from ssal_cli.compute.devices import pick_embedding_device

    classifier = load_classifier(project, model)
    return classifier.classify(
        _embedded(classifier, catalog, rows, pick_embedding_device(device), exact=True)
    )


def _embedded(
    classifier: Classifier, catalog: Catalog, rows: np.ndarray, device: torch.device, exact: bool
) -> Iterator[Tensor]:
    from ssal_cli.compute.devices import upload
    from ssal_cli.data.passes import pass_size

    described = classifier.description.images
    assert described is not None
    with classifier.embedding(device, exact) as embed:
        for pixels in _stored_images(described, catalog, rows, pass_size(described.encoder.size, device)):
            yield embed(upload(pixels, device))


def _stored_images(
    described: ImageInput | None, catalog: Catalog, rows: np.ndarray, batch: int
) -> Iterator[np.ndarray]:
    assert described is not None
    images = Images(catalog.digests, catalog.read, described.decoding)
    with track("Classifying images", len(rows)) as advance:
        for chosen, pixels in images.batches(rows, batch):
            yield pixels
            advance(len(chosen))
