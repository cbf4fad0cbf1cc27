"""A random batch to score on, for projects without a test set."""

from typing import TypedDict

import numpy as np

from ssal_cli.common.errors import UsageError
from ssal_cli.common.settings import Count, checked
from ssal_cli.project.events import AuditDrawn
from ssal_cli.project.store import Project
from ssal_cli.workspace.audits import copies_of_training
from ssal_cli.workspace.batch import eligible_rows, require_untouched, write_batch


class Drawn(TypedDict):
    round: int
    labeled: int
    ids: list[int]
    batch: str
    next: str


def draw_audit(project: Project, count: int) -> Drawn:
    """From the held-out folders if there are any, else from the pool's unlabelled images."""
    checked(Count, audit=count)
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
        project.commit(AuditDrawn(ids=ids, file=file.relative_to(project.folder).as_posix()))
    return {
        "round": state.round,
        "labeled": len(state.labels),
        "ids": ids,
        "batch": str(file),
        "next": "ssal label",
    }
