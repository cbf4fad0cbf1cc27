"""Keeping held-out folders and the test set out of the pool, whatever is renamed, moved, copied or added."""

import posixpath
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import compress, pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ssal_cli.common.progress import note, warn
from ssal_cli.ingest.intake import Intake, in_folders
from ssal_cli.ingest.ledger import Ledger
from ssal_cli.project.catalog import Catalog
from ssal_cli.project.store import Project
from ssal_cli.sources.locate import is_path_list


class Held(NamedTuple):
    """What an `add` changes about the held-out folders."""

    folders: list[str]
    """All of them."""
    ids: list[int]
    """Of the new images that are held out."""


class _Counts(NamedTuple):
    """For each folder, how many other images lie in it or below it."""

    pool: Counter[str]
    unknown: Counter[str]


def without_test_images(project: Project, ledger: Ledger, new: Intake) -> Intake:
    """Also without other files in the test set's folder, such as an edited test image."""
    parts = [part for part in project.state.parts if part.role == "test"]
    if not parts:
        return new
    test = Catalog(project.folder, parts)
    tested = _among(new, test.pixel_digests, test.file_digests)
    if parts[0].root:
        root, paths = Path(parts[0].root).resolve(), list(map(ledger.full, new.paths))
        files = [ledger.full(ledger.spelled(root, path)) for path in test.paths]
        tested |= np.isin(paths, files)
        if not is_path_list(Path(parts[0].source)):  # The files of a list may lie among the pool's.
            homes = dict(zip(test.pixel_digests.tolist(), files, strict=True))
            tested |= in_folders(paths, _test_folders(ledger, homes, new, tested))
    if tested.any():
        warn(
            f"{tested.sum():,} images, such as {new.paths[tested.argmax()]}, are in the test set or in its "
            "folder, and are left out of the pool."
        )
    return new.without(tested)


def _test_folders(ledger: Ledger, homes: Mapping[int, str], new: Intake, tested: np.ndarray) -> list[str]:
    """The test set's folder, unless it is mostly the pool's, and those that it was moved or copied to."""
    top = posixpath.commonpath([posixpath.dirname(file) for file in homes.values()])
    paths = list(map(ledger.full, new.paths))
    counts = _Counts(
        pool=_per_folder(map(ledger.full, ledger.paths)), unknown=_per_folder(compress(paths, ~tested))
    )
    folders = _successors(ledger, [top], homes, new, counts)
    return [top, *folders] if counts.pool[top] < len(homes) else folders


def hold_new(project: Project, ledger: Ledger, found: Intake, new: Intake) -> Held:
    """`found` are all files that were scanned, and `new` those among them that the ledger did not know."""
    state = project.state
    if not state.held_folders:
        return Held([], [])
    is_held = np.isin(ledger.catalog.ids, list(state.held))
    identities, file_digests = ledger.columns["pixel_digests"], ledger.columns["file_digests"]
    copies = _among(new, identities[is_held], file_digests[is_held])
    trains = _among(new, identities[~is_held], file_digests[~is_held])

    paths, former = list(map(ledger.full, new.paths)), list(map(ledger.full, ledger.former_paths))
    folders = _held_folders(ledger, state.held_folders, is_held, found, list(compress(paths, ~copies)))
    moved_in_pool = [ledger.full(ledger.paths[row]) for row in ledger.moved_rows() if not is_held[row]]
    _warn_of_strays(moved_in_pool, folders)

    edited = np.isin(paths, list(compress(former, is_held)))
    held = copies | (~trains & (edited | in_folders(paths, folders)))
    with_copies = np.isin(new.columns["pixel_digests"], new.columns["pixel_digests"][held])
    return Held([ledger.spelled(ledger.root, folder) for folder in folders], new.ids[with_copies].tolist())


def _held_folders(
    ledger: Ledger, before: Sequence[str], is_held: np.ndarray, found: Intake, unknown: list[str]
) -> list[str]:
    """As full paths. `is_held` is a mask over the ledger, and `unknown` are the other new images."""
    folders, former = list(map(ledger.full, before)), list(map(ledger.full, ledger.former_paths))
    at_home = is_held & in_folders(former, folders)
    homes = dict(
        zip(ledger.columns["pixel_digests"][at_home].tolist(), compress(former, at_home), strict=True)
    )
    now = list(map(ledger.full, ledger.paths))
    counts = _Counts(pool=_per_folder(compress(now, ~is_held)), unknown=_per_folder(unknown))
    for folder in _successors(ledger, folders, homes, found, counts):
        note(f"{folder} holds the images of a held-out folder, so it is held out too.")
        folders.append(folder)
    # A held-out folder's old name may have passed to a folder of the pool.
    held = _per_folder(compress(now, is_held))
    return [folder for folder in folders if held[folder] or not counts.pool[folder]] or folders


def _among(images: Intake, pixel_digests: np.ndarray, file_digests: np.ndarray) -> np.ndarray:
    same_pixels = np.isin(images.columns["pixel_digests"], pixel_digests)
    return same_pixels | np.isin(images.columns["file_digests"], file_digests)


def _successors(
    ledger: Ledger, folders: Sequence[str], homes: Mapping[int, str], scanned: Intake, counts: _Counts
) -> list[str]:
    """The folders that those were renamed, moved or copied to. `homes` are their images' paths, by pixels.

    A successor has more of their images than of the pool's, and either half of them or mostly them. So one
    stray copy takes no folder along.
    """
    pairs = zip(scanned.paths, scanned.columns["pixel_digests"].tolist(), strict=True)
    sightings = {ledger.full(path): homes[identity] for path, identity in pairs if identity in homes}
    seen, sizes, (pool, unknown) = _per_folder(sightings), _per_folder(homes.values()), counts
    around_pool = {ledger.root.as_posix(), *_folders_above(ledger.root.as_posix())}

    def succeeds(folder: str, before: str) -> bool:
        enough = 2 * seen[folder] >= sizes[before] or seen[folder] > max(1, unknown[folder])
        return enough and seen[folder] > pool[folder] and folder not in around_pool

    found: list[str] = []
    for path, home in sightings.items():
        if path.startswith(tuple(f"{folder}/" for folder in (*folders, *found))):
            continue
        before = next(folder for folder in folders if home.startswith(f"{folder}/"))
        above, depth = list(_folders_above(path)), home.removeprefix(before).count("/")
        # As far above the image as its old folder was, and further only where the images were spread out.
        spread = [upper for lower, upper in pairwise(above[depth - 1 :]) if seen[upper] > seen[lower]]
        candidates = [*above[:depth], *(folder for folder in spread if not pool[folder])]
        found += [folder for folder in candidates if succeeds(folder, before)][-1:]
    return found


def _folders_above(path: str) -> Iterator[str]:
    """The nearest first."""
    while path := path.rpartition("/")[0]:
        yield path


def _per_folder(paths: Iterable[str]) -> Counter[str]:
    return Counter(folder for path in paths for folder in _folders_above(path))


def _warn_of_strays(moved: list[str], folders: list[str]) -> None:
    if strays := list(compress(moved, in_folders(moved, folders))):
        warn(
            f"{len(strays):,} images of the pool, such as {strays[0]}, have moved into a held-out folder. "
            "Models may have learned from them, so they stay in the pool and are not scored."
        )
