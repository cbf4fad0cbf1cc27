"""Finding the given labels that the model most doubts."""

from typing import TypedDict

import numpy as np
import torch
from torch.nn import functional as F

from ssal_cli.common.settings import Count, checked
from ssal_cli.compute.devices import pick_embedding_device
from ssal_cli.project.events import LabelsDoubted
from ssal_cli.project.store import Project
from ssal_cli.workspace.encoded import Encoded
from ssal_cli.workspace.predictions import load_classifier
from ssal_cli.workspace.saved import saved_prediction

NEIGHBOURS = 10
BLOCK_ENTRIES = 1 << 24


class Doubt(TypedDict):
    id: int
    path: str
    label: str
    suggested: str
    doubt: float


class Reviewed(TypedDict):
    round: int
    doubts: list[Doubt]
    next: str


def review(project: Project, count: int, device: str = "auto") -> Reviewed:
    checked(Count, count=count)
    project.require_writable()
    state, doubts = project.state, _doubts(project, count, device)
    preferred = [(each["id"], state.classes.id(each["suggested"])) for each in doubts]
    with project.writing():
        project.commit(
            LabelsDoubted(doubted=[(image, state.classes.name(each)) for image, each in preferred])
        )
    return Reviewed(round=state.round, doubts=doubts, next="ssal label" if doubts else project.next_command())


def _doubts(project: Project, count: int, device: str) -> list[Doubt]:
    """A model learns a wrong label by heart, so each is judged by what it says of the most similar images."""
    state, pool, model = project.state, project.pool, project.current_model()
    classifier = load_classifier(project, model)
    # Frozen features where they mean something: training has pulled each image towards its given class.
    if classifier.description.images and classifier.description.images.from_scratch:
        features = torch.from_numpy(project.files_of(model).array("embeddings"))
    else:
        features = Encoded.for_model(pool, classifier, pick_embedding_device(device)).features.plain()
    given = {
        image: name for image, name in sorted(state.named(state.labels).items()) if image not in state.checked
    }
    ids, prediction = list(given), saved_prediction(project, model, pool.ids)[1]
    rows = pool.rows_of(ids)
    votes = _among_neighbours(features, prediction.probabilities, rows)
    column = {name: number for number, name in enumerate(prediction.classes)}
    doubt = votes.max(1) - votes[np.arange(len(ids)), [column[name] for name in given.values()]]
    return [
        Doubt(
            id=ids[place],
            path=pool.paths[rows[place]],
            label=given[ids[place]],
            suggested=prediction.classes[votes[place].argmax()],
            doubt=round(float(doubt[place]), 3),
        )
        for place in np.argsort(-doubt, kind="stable")[:count]
        if doubt[place] > 0
    ]


def _among_neighbours(features: torch.Tensor, beliefs: np.ndarray, rows: np.ndarray) -> np.ndarray:
    features = F.normalize(features.sub_(features.mean(0)))
    votes, block = np.empty((len(rows), beliefs.shape[1])), max(1, BLOCK_ENTRIES // len(features))
    for start in range(0, len(rows), block):
        chosen = rows[start : start + block]
        similarity = features[chosen] @ features.T
        similarity[np.arange(len(chosen)), chosen] = -torch.inf
        nearest = similarity.topk(min(NEIGHBOURS, len(features) - 1)).indices
        votes[start : start + block] = beliefs[nearest.numpy()].mean(1)
    return votes
