"""Which of a project's answers may score a model."""

import numpy as np

from ssal_cli.common.errors import UsageError
from ssal_cli.project.store import Project

OFFER = (
    "This project has no test set, and the labels that it trains on would flatter the model. Run "
    "`ssal evaluate --audit 100` to draw random images, label them, and run `ssal evaluate` again."
)


def copies_of_training(project: Project) -> np.ndarray:
    """A mask over the pool: images with a training label, and those with the same content."""
    pool = project.pool
    return np.isin(pool.digests, pool.digests[pool.rows_of(list(project.state.labels))])


def audited_ids(project: Project) -> np.ndarray:
    """Those that can score the model, ascending."""
    state = project.state
    if waiting := sum(map(state.scores, state.pending)):
        raise UsageError(f"{waiting:,} images of the audit batch have no label yet. Run `ssal label`.")
    ids = np.array(sorted(state.audit_labels), np.int64)
    ids = ids[~np.isin(ids, project.pool.ids[copies_of_training(project)])]
    if not len(ids):
        raise UsageError(OFFER)
    return ids
