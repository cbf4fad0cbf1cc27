"""Sorting images into class folders."""

from pathlib import Path
from typing import TYPE_CHECKING, NotRequired, TypedDict

from ssal_cli.common.errors import UsageError
from ssal_cli.ingest.files import faulty_files, require_free_folder
from ssal_cli.ingest.intake import decoding_of
from ssal_cli.labels.formats.folders import SORTED_TABLE
from ssal_cli.labels.names import folder_name
from ssal_cli.project.state import State
from ssal_cli.project.store import Project
from ssal_cli.sources.tables import format_table
from ssal_cli.workspace.folders import filled_aside, place_images
from ssal_cli.workspace.goal import PoolAccuracy, pool_accuracy, stored_prediction

if TYPE_CHECKING:
    from ssal_cli.commands.predict import Row

KINDS = ("given", "predicted", "doubtful", "foreign")
DOUBTFUL_BELOW, FOREIGN_FROM = 0.8, 0.5
"""In confidence, and in novelty."""


class Copied(TypedDict):
    out: str
    format: str
    images: int


class Sorted(Copied):
    counts: dict[str, int]
    """For each of the four top folders."""
    pool_accuracy: NotRequired[PoolAccuracy]


def export_given(project: Project, out: Path, links: bool = False) -> Copied:
    """The labelled images alone, with the class folders directly in `out`."""
    state = project.state
    decoding_of(state)
    ids = sorted({*state.labels, *state.audit_labels} - set(faulty_files(project)))
    if not ids:
        raise UsageError("No image has a label yet.")
    subfolders = {image: Path(folder_name(state.label_of(image) or "")) for image in ids}
    with filled_aside(project, out) as folder:
        place_images(project, folder, subfolders, links)
    return Copied(out=str(out.absolute()), format="folders", images=len(ids))


def export_sorted(project: Project, out: Path, links: bool = False) -> Sorted:
    """Every image, under the label that `predict` gives it, and under how that label came about."""
    from ssal_cli.commands.predict import own_rows  # It loads torch.

    state = project.state
    decoding_of(state)
    require_free_folder(project, out)
    rows = own_rows(project)
    kinds = [_kind(state, row) for row in rows]
    subfolders = {
        row.id: Path(kind, folder_name(row.label))
        for row, kind in zip(rows, kinds, strict=True)
        if row.id is not None
    }
    with filled_aside(project, out) as folder:
        files = place_images(project, folder, subfolders, links)
        index = [(*row[:5], file.as_posix()) for row, file in zip(rows, files, strict=True)]
        header = ("id", "path", "label", "confidence", "source", "sorted_as")
        (folder / SORTED_TABLE).write_bytes(format_table(header, index))
    counts = {kind: kinds.count(kind) for kind in KINDS}
    result = Sorted(out=str(out.absolute()), format="folders", images=len(rows), counts=counts)
    if state.goal.accuracy is not None:
        result["pool_accuracy"] = pool_accuracy(project, *stored_prediction(project))
    return result


def _kind(state: State, row: "Row") -> str:
    if row.source == "given":
        return "given"
    grab_bag = state.classes.none_of_these
    if row.novelty >= FOREIGN_FROM or (grab_bag and row.label == state.classes.name(grab_bag)):
        return "foreign"
    return "doubtful" if row.confidence < DOUBTFUL_BELOW or row.id in state.skipped else "predicted"
