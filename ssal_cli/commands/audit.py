"""A random batch to score on, for projects without a test set."""

from typing import Any

import numpy as np

from ssal_cli.common.errors import UsageError
from ssal_cli.project.store import Project
from ssal_cli.workspace.batch import eligible_rows, require_untouched, write_batch

OFFER = (
    "This project has no test set, and the labels that it trains on would flatter the model. Run "
    "`ssal evaluate --audit 100` to draw random images, label them, and run `ssal evaluate` again."
)


def draw_audit(project: Project, count: int) -> dict[str, Any]:
    """From the held-out folders if there are any, else from the pool's unlabelled images."""
    with project.writing():
        state = project.state
        if state.simulation or state.count("test"):
            raise UsageError("This project has labels to score on, and needs no audit. Run `ssal evaluate`.")
        require_untouched(project)
        if state.held:
            open_ids = [image for image in sorted(state.held) if state.is_open(image)]
            faults = project.images.faults(project.images.rows_of(open_ids).tolist())
            candidates = np.array([image for image in open_ids if image not in faults])
        else:
            candidates = project.pool.ids[eligible_rows(project) & ~copies_of_training(project)]
        if count > len(candidates):
            raise UsageError(f"--audit {count:,} is too many: {len(candidates):,} images can be drawn.")
        ids = np.random.default_rng([state.seed, 2, state.events]).choice(candidates, count, False).tolist()
        file = write_batch(project, ids)
        project.commit({"event": "audit", "ids": ids, "file": str(file.relative_to(project.folder))})
    return {
        "round": state.round,
        "labeled": len(state.labels),
        "ids": ids,
        "batch": str(file),
        "next": "ssal label",
    }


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
