"""The labels that a project delivers for its own images. Checks vouch for fixed labels, not for a model."""

from typing import NamedTuple

import numpy as np

from ssal_cli.common.errors import SsalError
from ssal_cli.project.evidence import fixed_labels
from ssal_cli.project.goal import Drift
from ssal_cli.project.store import Project
from ssal_cli.workspace.saved import saved_prediction


class Delivered(NamedTuple):
    label: str
    confidence: float


def checked_labels(project: Project) -> dict[int, Delivered]:
    """By image, the predicted labels that take the place of the newest model's, since checks score them."""
    state = project.state
    if (attempt := state.goal.attempt_in_force(state)) is None:
        return {}
    fixed, names = fixed_labels(project, attempt), [state.classes.name(each) for each in attempt.classes]
    labels = (names[place] for place in fixed.labels.tolist())
    confidences = fixed.confidence.astype(float).round(4).tolist()
    return dict(zip(fixed.ids.tolist(), map(Delivered, labels, confidences), strict=True))


def drift_from_stored(project: Project, ids: np.ndarray, labels: np.ndarray, labeled: int) -> Drift | None:
    """For a model not yet stored, which has learnt from `labeled` labels and gives `ids` these class ids."""
    state, model = project.state, project.state.model
    if model is None:
        return None
    if labeled == model.training.labeled:
        return model.training.drift
    try:
        seen, before = saved_prediction(project, model, ids)
    except SsalError:  # Training again is the remedy for a damaged model.
        return None
    classes = np.array(list(dict.fromkeys(map(state.classes.today, model.classes))))
    changed = (classes[before.logits.argmax(1)] != labels[seen])[~np.isin(ids[seen], list(state.labels))]
    return Drift(changed=changed.mean(), labels=labeled - model.training.labeled) if len(changed) else None
