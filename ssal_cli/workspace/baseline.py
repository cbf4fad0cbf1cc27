"""What the labels alone achieve, to show whether the unlabelled images helped."""

import numpy as np
from torch.nn import functional as F

from ssal_cli.classifier.prediction import Prediction
from ssal_cli.compute.devices import pick_embedding_device
from ssal_cli.project.catalog import Catalog
from ssal_cli.project.state import Model
from ssal_cli.project.store import Project
from ssal_cli.workspace.encoded import Encoded
from ssal_cli.workspace.predictions import load_classifier

INVERSE_PENALTY = 100
"""Weak regularisation, since the features have unit length."""


def linear_probe(project: Project, model: Model, scored: Catalog, device: str) -> Prediction | None:
    """Logistic regression on frozen features, where those mean something and there are labels to learn."""
    state, classifier = project.state, load_classifier(project, model)
    images = classifier.description.images
    if len(set(state.labels.values())) < 2 or (images and images.from_scratch):
        return None

    from sklearn.linear_model import LogisticRegression

    labeled = project.pool.only(list(state.labels))
    known, unknown = (
        Encoded.for_model(each, classifier, pick_embedding_device(device)).features.plain()
        for each in (labeled, scored)
    )
    centre = known.mean(0)
    probe = LogisticRegression(C=INVERSE_PENALTY, class_weight="balanced", max_iter=500)
    probe.fit(F.normalize(known - centre).numpy(), [state.label_of(image) for image in labeled.ids.tolist()])
    logits = probe.predict_log_proba(F.normalize(unknown - centre).numpy())
    return Prediction(probe.classes_.tolist(), logits, np.zeros(len(logits)))
