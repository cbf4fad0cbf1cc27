"""A batch's CSV file, and which images a batch may hold."""

from pathlib import Path

import numpy as np

from ssal_cli.common.errors import UsageError
from ssal_cli.common.files import write_file
from ssal_cli.ingest.files import faulty_files
from ssal_cli.project.catalog import Catalog
from ssal_cli.project.state import State
from ssal_cli.project.store import Project
from ssal_cli.sources.tables import format_table, read_table

HEADER = ("id", "path", "label")


def write_batch(project: Project, ids: list[int]) -> Path:
    file = project.round_folder(project.state.round) / f"batch-{project.state.events}.csv"
    paths = [project.images.paths[row] for row in project.images.rows_of(ids)]
    write_file(
        file, format_table(HEADER, [(image, path, "") for image, path in zip(ids, paths, strict=True)])
    )
    return file


def require_pending(project: Project) -> list[int]:
    if not project.state.pending:
        raise UsageError("No batch is waiting for labels. Run `ssal select --budget N` first.")
    return project.state.pending


def require_untouched(project: Project) -> None:
    batch, pending = project.state.batch, project.state.pending
    if not (batch and pending):
        return
    file = project.folder / batch.file
    if project.state.scores(pending[0]):
        raise UsageError(
            f"An audit is waiting for {len(pending):,} labels. Finish it with `ssal label`, "
            "or give up the rest with `ssal select --replace`."
        )
    if batch.touched:
        raise UsageError(
            f"The last batch is partly labelled, with {len(pending):,} to go. Finish it with `ssal label`, "
            "or give up the rest with `ssal select --replace`."
        )
    if file.is_file() and _edited(file):
        raise UsageError(
            f"Someone has edited the last batch. Import it with `ssal label {file}`, "
            "or leave it with `ssal select --replace`."
        )


def _edited(file: Path) -> bool:
    try:
        return any(row.cells["label"] for row in read_table(file, required=[("label",)]))
    except UsageError:
        return True


def eligible_rows(project: Project) -> np.ndarray:
    """A mask over the pool, of the images that may be picked."""
    return answerable_rows(project.state, project.pool) & ~np.isin(project.pool.ids, faulty_files(project))


def answerable_rows(state: State, pool: Catalog) -> np.ndarray:
    """The same for any part of the pool, without a look at the files.

    A copy of an audit image is out too, since its label would train the model.
    """
    out = np.isin(pool.ids, [*state.labels, *state.skipped, *state.gone, *state.goal.open_checks(state)])
    if state.audit:
        out |= np.isin(pool.pixel_digests, pool.pixel_digests[np.isin(pool.ids, list(state.audit))])
    return ~out
