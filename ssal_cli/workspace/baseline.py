"""What the labels alone achieve, to show whether the unlabelled images helped."""

import numpy as np
from torch.nn import functional as F

from ssal_cli.project.catalog import Catalog
from ssal_cli.project.state import Model
from ssal_cli.project.store import Project
from ssal_cli.workspace.inputs import Inputs, config_of

INVERSE_PENALTY = 100
"""Weak regularisation, since the features have unit length."""


def linear_probe(
    project: Project, model: Model, scored: Catalog, device: str
) -> tuple[np.ndarray, list[str]] | None:
    """Logits and their classes from logistic regression on frozen features, where those mean something."""
    from sklearn.linear_model import LogisticRegression

    state, config = project.state, config_of(model, device)
    if config.from_scratch:
        return None
    labeled = project.pool.only(list(state.labels))
    known, unknown = (Inputs(state, each, config).features.plain() for each in (labeled, scored))
    centre = known.mean(0)
    probe = LogisticRegression(C=INVERSE_PENALTY, class_weight="balanced", max_iter=500)
    probe.fit(F.normalize(known - centre).numpy(), [state.labels[image] for image in labeled.ids.tolist()])
    return probe.predict_log_proba(F.normalize(unknown - centre).numpy()), probe.classes_.tolist()
