"""Noticing that the user's files are no longer the ones that a project took in."""

from pathlib import Path

from ssal_cli.common.errors import UsageError
from ssal_cli.common.progress import note
from ssal_cli.ingest.findings import warn_skipped
from ssal_cli.project.images import ImagesChanged
from ssal_cli.project.store import Project

MANY_SHARE, MANY_COUNT = 0.1, 10


def faulty_files(project: Project) -> list[int]:
    """The ids of missing and changed files, each named in a warning. Many of them stop the command."""
    images = project.images
    faults = images.faults()
    reasons = {str(images.file(images.row_of(image))): reason for image, reason in faults.items()}
    many = len(faults) > min(max(MANY_COUNT, MANY_SHARE * len(images)), len(images) / 2)
    # A simulation's hidden labels are kept by row, so it cannot go on with fewer rows.
    if many or (faults and project.state.simulation):
        raise UsageError(
            "{:,} images are missing or have changed, such as {} ({}). ".format(
                len(faults), *min(reasons.items())
            )
            + "Put them back, or run `ssal add FOLDER` on the folder as it is now, also if it has moved."
        )
    warn_skipped(reasons)
    if faults:
        note("`ssal add FOLDER` finds files that have moved, and takes in changed ones as new images.")
    return list(faults)


def set_aside_faulty(project: Project) -> bool:
    """Take such files and their labels out of use until `add` finds them again."""
    if gone := faulty_files(project):
        with project.writing():
            project.commit(ImagesChanged(gone=[image for image in gone if image not in project.state.gone]))
    return bool(gone)


def require_free_folder(project: Project, out: Path) -> None:
    """For copies of images, which must neither replace files nor be taken for new photos later."""
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise UsageError(f"{out} exists and is not an empty folder. Choose another --out.")
    for part in project.state.parts:
        inside = out.resolve().is_relative_to(Path(part.source).resolve())
        if part.root and inside and not out.resolve().is_relative_to(project.folder.resolve()):
            raise UsageError(f"{out} is inside the source folder {part.source}. Choose an --out beside it.")
