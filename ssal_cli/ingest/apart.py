"""Keeping held-out folders and the test set out of the pool, whatever is renamed, moved, copied or added."""

import posixpath
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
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


def without_test_images(project: Project, ledger: Ledger, new: Intake) -> Intake:
    """Also without other files in the test set's folder, such as an edited test image."""
    parts = [part for part in project.state.parts if part.role == "test"]
    if not parts:
        return new
    test = Catalog(project.folder, parts)
    tested = _among(new, test.pixel_digests, test.file_digests)
    root = Path(parts[0].root or "").resolve()
    if parts[0].root and not is_path_list(Path(parts[0].source)):
        files = [ledger.full(ledger.spelled(root, path)) for path in test.paths]
        top = posixpath.commonpath([posixpath.dirname(file) for file in files])
        homes = dict(zip(test.pixel_digests.tolist(), files, strict=True))
        paths = list(map(ledger.full, new.paths))
        sightings = _sightings(homes, new.columns["pixel_digests"], paths)
        pool = Counter(_folders_of(map(ledger.full, ledger.paths)))
        unknown = Counter(_folders_of(compress(paths, ~tested)))
        folders = _successors([top], homes.values(), sightings, pool, unknown, ledger)
        tested |= in_folders(paths, [top, *folders] if pool[top] < len(test) else folders)
    if tested.any():
        warn(
            f"{tested.sum():,} images, such as {new.paths[tested.argmax()]}, are in the test set or in its "
            "folder, and are left out of the pool."
        )
    return new.without(tested)


def hold_new(project: Project, ledger: Ledger, found: Intake, new: Intake) -> Held:
    """`found` are all files that were scanned, and `new` those among them that the ledger did not know."""
    state = project.state
    if not state.held_folders:
        return Held([], [])
    is_held = np.isin(ledger.catalog.ids, list(state.held))
    identities, file_digests = ledger.columns["pixel_digests"], ledger.columns["file_digests"]
    copies = _among(new, identities[is_held], file_digests[is_held])
    trains = _among(new, identities[~is_held], file_digests[~is_held])

    folders, paths = list(map(ledger.full, state.held_folders)), list(map(ledger.full, new.paths))
    former = list(map(ledger.full, ledger.former_paths))
    at_home = is_held & in_folders(former, folders)
    homes = dict(zip(identities[at_home].tolist(), compress(former, at_home), strict=True))
    sightings = _sightings(homes, found.columns["pixel_digests"], list(map(ledger.full, found.paths)))
    pool = Counter(_folders_of(map(ledger.full, compress(ledger.paths, ~is_held))))
    unknown = Counter(_folders_of(compress(paths, ~copies)))
    for folder in _successors(folders, homes.values(), sightings, pool, unknown, ledger):
        note(f"{folder} holds the images of a held-out folder, so it is held out too.")
        folders.append(folder)

    # A held-out folder's old name may have passed to a folder of the pool.
    held_now = Counter(_folders_of(map(ledger.full, compress(ledger.paths, is_held))))
    folders = [folder for folder in folders if held_now[folder] or not pool[folder]] or folders
    _warn_of_strays(
        [ledger.full(ledger.paths[row]) for row in ledger.moved_rows() if not is_held[row]], folders
    )

    edited = np.isin(paths, list(compress(former, is_held)))
    held = copies | (~trains & (edited | in_folders(paths, folders)))
    held = np.isin(new.columns["pixel_digests"], new.columns["pixel_digests"][held])
    return Held([ledger.spelled(ledger.root, folder) for folder in folders], new.ids[held].tolist())


def _among(images: Intake, pixel_digests: np.ndarray, file_digests: np.ndarray) -> np.ndarray:
    same_pixels = np.isin(images.columns["pixel_digests"], pixel_digests)
    return same_pixels | np.isin(images.columns["file_digests"], file_digests)


def _sightings(homes: Mapping[int, str], identities: np.ndarray, paths: Sequence[str]) -> dict[str, str]:
    """For each path that shows an image of `homes`, where that image was before."""
    pairs = zip(paths, identities.tolist(), strict=True)
    return {path: homes[identity] for path, identity in pairs if identity in homes}


def _successors(
    folders: Sequence[str],
    members: Collection[str],
    sightings: Mapping[str, str],
    pool: Counter[str],
    unknown: Counter[str],
    ledger: Ledger,
) -> list[str]:
    """The folders that those were renamed, moved or copied to. `members` are the paths that they had.

    A successor has more of their images than of the pool's, and either half of them or mostly them. So one
    stray copy takes no folder along. `pool` and `unknown` count the other images in each folder.
    """
    seen, sizes = Counter(_folders_of(sightings)), Counter(_folders_of(members))
    around_pool = set(_folders_of([ledger.full("file")]))

    def succeeds(folder: str, before: str) -> bool:
        enough = 2 * seen[folder] >= sizes[before] or seen[folder] > max(1, unknown[folder])
        return enough and seen[folder] > pool[folder] and folder not in around_pool

    found: list[str] = []
    for path, home in sightings.items():
        if path.startswith(tuple(f"{folder}/" for folder in (*folders, *found))):
            continue
        before = next(folder for folder in folders if home.startswith(f"{folder}/"))
        above, depth = list(_folders_of([path])), home.removeprefix(before).count("/")
        # As far above the image as its old folder was, and further only where the images were spread out.
        spread = [upper for lower, upper in pairwise(above[depth - 1 :]) if seen[upper] > seen[lower]]
        candidates = [*above[:depth], *(folder for folder in spread if not pool[folder])]
        found += [folder for folder in candidates if succeeds(folder, before)][-1:]
    return found


def _folders_of(paths: Iterable[str]) -> Iterator[str]:
    """Every folder above each path, the nearest first."""
    for path in paths:
        while path := path.rpartition("/")[0]:
            yield path


def _warn_of_strays(moved: list[str], folders: list[str]) -> None:
    if strays := list(compress(moved, in_folders(moved, folders))):
        warn(
            f"{len(strays):,} images of the pool, such as {strays[0]}, have moved into a held-out folder. "
            "Models may have learned from them, so they stay in the pool and are not scored."
        )
