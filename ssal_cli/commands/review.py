"""Finding the given labels that the model most doubts."""

from typing import Any

import numpy as np
import torch
from torch.nn import functional as F

from ssal_cli.project.outputs import probabilities, saved, saved_logits
from ssal_cli.project.store import Project
from ssal_cli.workspace.inputs import Inputs, config_of

NEIGHBOURS = 10
BLOCK_ENTRIES = 1 << 24


def review(project: Project, count: int, device: str = "auto") -> dict[str, Any]:
    """A model learns a wrong label by heart, so each is judged by what it says of the most similar images."""
    with project.writing():
        state, pool, model = project.state, project.pool, project.current_model()
        config = config_of(model, device)
        # Frozen features where they mean something: training has pulled each image towards its given class.
        if config.from_scratch:
            features = torch.from_numpy(saved(project, model, "embeddings"))
        else:
            features = Inputs(state, pool, config).features.plain()
        ids = [image for image in sorted(state.labels) if image not in state.checked]
        rows = pool.rows_of(ids)
        beliefs = probabilities(saved_logits(project, model, pool.ids)[1])
        votes = _among_neighbours(features, beliefs, rows)
        column = {name: number for number, name in enumerate(model.classes)}
        doubt = votes.max(1) - votes[np.arange(len(ids)), [column[state.labels[image]] for image in ids]]
        doubts = [
            {"id": ids[place], "path": pool.paths[rows[place]], "label": state.labels[ids[place]]}
            | {"suggested": model.classes[votes[place].argmax()], "doubt": round(float(doubt[place]), 3)}
            for place in np.argsort(-doubt, kind="stable")[:count]
            if doubt[place] > 0
        ]
        project.commit({"event": "review", "doubted": [(each["id"], each["suggested"]) for each in doubts]})
    return {
        "round": state.round,
        "doubts": doubts,
        "next": "ssal label" if doubts else project.next_command(),
    }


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
