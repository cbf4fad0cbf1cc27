"""Freeing the disk of what can be computed again."""

from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypedDict

from ssal_cli.common.cache import cache_folder
from ssal_cli.common.cache_space import FEATURES, IMAGES, files_in
from ssal_cli.common.errors import SsalError
from ssal_cli.common.progress import warn
from ssal_cli.ingest.parts import unused_lists
from ssal_cli.project.model_files import OUTPUTS
from ssal_cli.project.store import Project

NOTES_ON_FILES = ("files/*.bin",)
MIGRATED_COPIES = ("projects/*/journal.jsonl", "projects/*/**/*")
"""The journal first: a copy without it is made again."""


class Cleaned(TypedDict):
    cache: str
    project: str | None
    dry_run: bool
    kinds: dict[str, int]
    """The bytes of each kind of file."""
    bytes: int


class Waste(NamedTuple):
    kind: str
    path: Path
    free: Callable[[], None]


def clean(project: Project | None, dry_run: bool = False, keep_features: bool = False) -> Cleaned:
    """Labels, models, checkpoints, downloads and the user's images are never touched.

    Other commands may run meanwhile. They compute again what they miss.
    """
    kinds = _free(_in_cache(keep_features), dry_run)
    if project and dry_run:
        kinds |= _free(_in_project(project), dry_run)
    elif project:
        try:
            with project.training(), project.writing(publish=False):
                kinds |= _free(_in_project(project), dry_run)
        except (OSError, SsalError) as error:
            warn(f"The project is left as it is: {error}")
    return Cleaned(
        cache=str(cache_folder().parent),
        project=str(project.folder) if project else None,
        dry_run=dry_run,
        kinds=kinds,
        bytes=sum(kinds.values()),
    )


def _in_cache(keep_features: bool) -> Iterable[Waste]:
    folder = cache_folder()
    places: list[tuple[str, Path, tuple[str, ...]]] = [("decoded images", folder, (*IMAGES, *NOTES_ON_FILES))]
    if not keep_features:
        places.append(("features and graphs", folder, FEATURES))
    places.append(("copies of read-only projects", folder, MIGRATED_COPIES))
    for number in range(1, int(folder.name.removeprefix("v"))):
        places.append(("earlier releases' cache", folder.with_name(f"v{number}"), (*IMAGES, *FEATURES)))
    for kind, place, patterns in places:
        for path in files_in(place, patterns):
            yield Waste(kind, path, partial(path.unlink, missing_ok=True))


def _in_project(project: Project) -> Iterable[Waste]:
    state = project.state
    for path in unused_lists(project, state.parts):
        yield Waste("replaced lists of images", path, path.unlink)
    for model in state.models.values():
        files, path = project.files_of(model), project.folder / model.folder / OUTPUTS
        if model is not state.model and path.is_file() and "ids" in files.arrays():
            yield Waste("earlier rounds' outputs", path, files.drop_pool_outputs)


def _free(waste: Iterable[Waste], dry_run: bool) -> dict[str, int]:
    kinds: dict[str, int] = {}
    for kind, path, free in waste:
        size = _size_of(path)
        if not dry_run:
            free()
            size -= _size_of(path)
        kinds[kind] = kinds.get(kind, 0) + size
    return kinds


def _size_of(path: Path) -> int:
    try:
        return path.stat().st_size
    except FileNotFoundError:
        return 0
