"""Making a project. Everything is read and checked before its first byte is written."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ssal_cli.commands.status import Status, status
from ssal_cli.common.errors import UsageError
from ssal_cli.common.progress import warn
from ssal_cli.common.settings import Count, NonNegative, Seed, checked
from ssal_cli.ingest import memory
from ssal_cli.ingest.draft import Draft
from ssal_cli.ingest.first_labels import check_test_classes, give_labels, note_unused_labels, simulate
from ssal_cli.ingest.intake import duplicates
from ssal_cli.ingest.progressive import take_first
from ssal_cli.ingest.reading import Sampling, read_source
from ssal_cli.labels.names import new_names
from ssal_cli.project import hidden
from ssal_cli.project.store import Project, creating, require_vacant
from ssal_cli.sources.features import is_features
from ssal_cli.sources.locate import is_named, locate, open_source


class Initialised(Status):
    duplicates: int


def init(
    folder: Path,
    source: str,
    per_class: int | None = None,
    test: str | None = None,
    labels: Path | None = None,
    classes: Sequence[str] = (),
    pool_size: int | None = None,
    seed: int = 0,
    hold_out: Sequence[str] = (),
    cut_test: bool = False,
) -> Initialised:
    """From a named data set, a folder, a CSV of paths or an .npz file.

    A named data set, and any source with `per_class`, makes a simulation. With `cut_test`, a source that has
    no test set gives up a share for one.
    """
    _check(folder, per_class, pool_size, seed)
    source, test, classes = locate(source), locate(test) if test else None, new_names(classes, [])
    simulation = is_named(source) or per_class is not None
    if simulation and (labels or classes):
        raise UsageError(
            "A simulation takes its labels and classes from the source. Drop --labels and --classes."
        )
    if hold_out and (simulation or test):
        raise UsageError("--hold-out is for real labelling without a test set. Use --test alone.")

    # Labels may name any image of the source, so with them the subset is drawn afterwards.
    draft = read_source(source, test, Sampling(simulation, None if labels else pool_size, seed, cut_test))
    if not simulation:
        draft.classes = classes
    if labels:
        give_labels(draft, labels)
    # A published benchmark keeps its split as it is, so that results can be compared.
    if (test or draft.pools[0].root) and not is_named(source):
        draft.drop_test_images()
    if labels and pool_size:
        draft.keep_at_most(pool_size, seed)
    if hold_out:
        draft.hold_out(hold_out)
    if simulation:
        simulate(draft, 1 if per_class is None else per_class, seed)
    elif not (labels or classes or hold_out):
        note_unused_labels(draft)
    check_test_classes(draft)
    return _create(folder, draft, seed)


def init_from_memory(
    folder: Path,
    data: Any,
    labels: memory.Given | None = None,
    *,
    classes: Sequence[str] = (),
    per_class: int | None = None,
    test: Any = None,
    test_labels: memory.Given | None = None,
    pool_size: int | None = None,
    seed: int = 0,
) -> Initialised:
    """From N x d features, an array of images, or a data set or list of images or of (image, label) pairs.

    The project keeps its own copy, and an image's id is its row. The labels, from `labels` or else from the
    pairs, count as given. With `per_class` they are hidden instead, and the project is a simulation.
    """
    _check(folder, per_class, pool_size, seed)
    classes, simulation = list(classes) or memory.classes_of(data), per_class is not None
    folder.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".ssal-", dir=folder.parent) as aside:
        pool = memory.read_memory(data, labels, classes, Path(aside, "pool.zip"), "row")
        tested = None
        if test is not None:
            test_classes = memory.classes_of(test) or classes
            tested = memory.read_memory(test, test_labels, test_classes, Path(aside, "test.zip"), "test")
        draft = memory.draft_of(pool, tested, Sampling(simulation, pool_size if simulation else None, seed))
        draft.classes = new_names(classes, [])
        if per_class is not None:
            simulate(draft, per_class, seed)
        else:
            draft.labels = {image: label for image in draft.ids.tolist() if (label := pool.labels[image])}
            if pool_size:
                draft.keep_at_most(pool_size, seed)
        return _create(folder, draft, seed)


def start(folder: Path, source: str, classes: Sequence[str] = (), seed: int = 0) -> Project:
    """A project for real labelling, at once: of a folder's files, all but a first sample are left waiting.

    `ingest.progressive` reads the rest. Other kinds of source are read whole.
    """
    _check(folder, None, None, seed)
    source, names = locate(source), new_names(classes, [])
    split = None if is_named(source) or is_features(source) else open_source(source, labeled=False).pool
    if not (split and split.root):
        init(folder, source, classes=classes, seed=seed)
        return Project(folder)
    first = take_first(source, split, seed)
    first.draft.classes = names
    note_unused_labels(first.draft)
    with creating(folder) as commit:
        commit(first.store(folder, seed))
    return Project(folder)


def initialised(project: Project) -> Initialised:
    """Where a project stands after images came in. Copies among its files get a warning."""
    images = project.images
    groups = duplicates(images.digests, images.paths) if project.state.parts[0].root else []
    copies = sum(len(group) - 1 for group in groups)
    if copies:
        warn(
            f"{copies:,} images are duplicates, such as {groups[0][1]} of {groups[0][0]}. They keep "
            "their ids. `ssal status --files` lists them."
        )
    return Initialised(**status(project), duplicates=copies)


def _check(folder: Path, per_class: int | None, pool_size: int | None, seed: int) -> None:
    checked(NonNegative | None, per_class=per_class)
    checked(Count | None, pool_size=pool_size)
    checked(Seed, seed=seed)
    require_vacant(folder)


def _create(folder: Path, draft: Draft, seed: int) -> Initialised:
    with creating(folder) as commit:
        if draft.simulation:
            hidden.hide(folder, "pool", [label or "" for label in draft.pools[0].labels])
        if draft.test:
            hidden.hide(folder, "test", [label or "" for label in draft.test.labels])
        commit(draft.store(folder, seed))
    project = Project(folder)
    with project.writing():
        return initialised(project)
