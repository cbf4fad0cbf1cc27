"""Hidden labels, under today's class names. For the oracle and for scores alone, which a test enforces."""

import numpy as np

from ssal_cli.labels.names import match_names
from ssal_cli.project import hidden
from ssal_cli.project.store import Project


def pool_truth(project: Project, ids: np.ndarray | list[int]) -> list[str]:
    """Only in a simulation."""
    truth = _matched(project, hidden.reveal(project.folder, "pool"))
    return [truth[row] for row in project.pool.rows_of(ids).tolist()]


def truth_of_test_set(project: Project) -> list[str]:
    return _matched(project, hidden.reveal(project.folder, "test"))


def _matched(project: Project, spelled: list[str]) -> list[str]:
    """The source's names are older than any rename, so a former name wins over one that was given again."""
    classes = project.state.classes
    known = {name: name for name in classes.names} | classes.former
    meant = match_names(dict.fromkeys(spelled), known, distinct=True)
    return [meant[name] for name in spelled]
