"""A project before any of it is written, and the steps that narrow its pool."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from ssal_cli.common.errors import UsageError
from ssal_cli.common.progress import warn
from ssal_cli.ingest.intake import Intake, in_folders
from ssal_cli.project.images import Created
from ssal_cli.sources.scan import Extent

POOL_FILES = ("images/pool.h5", "images/labelled.h5")


@dataclass
class Draft:
    source: str
    pools: list[Intake]
    """The source's images, and perhaps those that came with the labels."""
    test: Intake | None = None
    extent: Extent | None = None
    """None for ready-made features."""
    classes: list[str] = field(default_factory=list)
    labels: dict[int, str] = field(default_factory=dict)
    held_folders: list[str] = field(default_factory=list)
    held: list[int] = field(default_factory=list)
    simulation: bool = False

    @property
    def ids(self) -> np.ndarray:
        return np.concatenate([pool.ids for pool in self.pools])

    @property
    def paths(self) -> list[str]:
        return [path for pool in self.pools for path in pool.paths]

    @property
    def pixel_digests(self) -> np.ndarray:
        return np.concatenate([pool.columns["pixel_digests"] for pool in self.pools])

    def drop_test_images(self) -> None:
        if not self.test:
            return
        leaked = np.isin(self.pixel_digests, self.test.columns["pixel_digests"])
        if leaked[: len(self.pools[0].ids)].all():
            raise UsageError("Every image of the pool is also in the test set.")
        if leaked.any():
            warn(f"{leaked.sum():,} images are also in the test set, and are left out of the pool.")
            self._keep(self.ids[~leaked])

    def keep_at_most(self, size: int, seed: int) -> None:
        """A random subset, into which labelled images come first."""
        if len(self.labels) > size:
            warn(f"--pool-size keeps only {size:,} of the {len(self.labels):,} labelled images.")
        order = np.random.default_rng([seed, 0]).permutation(self.ids).tolist()
        self._keep(np.array(sorted(order, key=lambda image: image not in self.labels)[:size]))

    def hold_out(self, names: Sequence[str]) -> None:
        """The images of those folders, and all copies of them. A name starts at the source, or else here."""
        paths, digests = self.paths, self.pixel_digests
        for name in names:
            readings = Path(name).as_posix(), Path(os.path.relpath(name, self.pools[0].root)).as_posix()
            folder = next((each for each in readings if in_folders(paths, [each]).any()), None)
            if folder is None:
                raise UsageError(f"--hold-out {name}: the source has no such folder with images in it.")
            self.held_folders.append(folder)
        held = np.isin(digests, digests[in_folders(paths, self.held_folders)])
        if held.all():
            raise UsageError("--hold-out leaves no image in the pool.")
        self.held = self.ids[held].tolist()

    def store(self, folder: Path, seed: int, waiting: int = 0) -> Created:
        """Write the lists of images, and return the event that makes them a project."""
        parts = [pool.store(folder, "pool", file) for pool, file in zip(self.pools, POOL_FILES, strict=False)]
        if self.test:
            parts.append(self.test.store(folder, "test", "images/test.h5"))
        return Created(
            source=self.source,
            simulation=self.simulation,
            seed=seed,
            side=self.extent.side if self.extent else None,
            white=self.extent.white if self.extent else 0,
            parts=parts,
            classes=list(dict.fromkeys([*self.classes, *self.labels.values()])),
            labels=list(self.labels.items()),
            held_folders=self.held_folders,
            held=self.held,
            waiting=waiting,
        )

    def _keep(self, ids: np.ndarray) -> None:
        self.pools = [pool.without(~np.isin(pool.ids, ids)) for pool in self.pools]
        kept = set(ids.tolist())
        self.labels = {image: label for image, label in self.labels.items() if image in kept}
