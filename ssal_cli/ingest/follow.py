"""Following a source folder that has moved."""

from pathlib import Path

from ssal_cli.ingest.parts import commit_images
from ssal_cli.project.catalog import Catalog
from ssal_cli.project.images import ImagesChanged, Part
from ssal_cli.project.store import Project
from ssal_cli.sources.base import read_file
from ssal_cli.sources.decode import UnreadableImage

SAMPLE = 64


def follow(project: Project, root: Path) -> int:
    """Point each part whose files are now under `root` there. Returns how many images those have."""
    found = [part for part in project.state.parts if _lies_under(project, part, root)]
    if not found:
        return 0
    with project.writing():
        before = project.state.parts
        parts = [_moved(part, [Path(each.root or "") for each in found], root) for part in before]
        commit_images(project, ImagesChanged(source=parts[0].source, parts=parts))
    return sum(part.count for part, old in zip(parts, before, strict=True) if part != old)


def _moved(part: Part, old_roots: list[Path], root: Path) -> Part:
    """A part that lay in the folder which has moved, such as a test set, goes along."""
    for old in old_roots:
        if part.root and Path(part.root).is_relative_to(old):
            new = root / Path(part.root).relative_to(old)
            if new.is_dir():
                source = part.source.replace(part.root, str(new), 1)
                return part.model_copy(update={"root": str(new), "source": source})
    return part


def _lies_under(project: Project, part: Part, root: Path) -> bool:
    """Whether most of a sample of its files are there, and no fewer than are left in the old place."""
    if not part.root or Path(part.root).resolve() == root:
        return False
    catalog = Catalog(project.folder, [part])
    rows = range(0, len(catalog), max(1, len(catalog) // SAMPLE))
    sample = [row for row in rows if not Path(catalog.paths[row]).is_absolute()]

    def is_in(folder: Path, row: int) -> bool:
        try:
            return catalog.shows(row, read_file(folder, catalog.paths[row]))
        except UnreadableImage:
            return False

    there = sum(is_in(root, row) for row in sample)
    return there > len(sample) / 2 and there >= sum(is_in(Path(part.root), row) for row in sample)
