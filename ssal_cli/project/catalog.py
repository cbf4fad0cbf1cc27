"""The images of a project: permanent ids, where each came from, and digests of its content."""

import os
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from ssal_cli.common.cache import ArrayCache
from ssal_cli.common.errors import UsageError
from ssal_cli.project.images import ImageState, Part
from ssal_cli.project.part_file import PartFile
from ssal_cli.sources.archive import archive_reader
from ssal_cli.sources.base import read_file
from ssal_cli.sources.decode import Stored, UnreadableImage, content_digest, digest_of
from ssal_cli.sources.locate import open_source
from ssal_cli.sources.stamps import stamp_of

CHANGED = "its content has changed"


class Catalog:
    """A list of images, such as the pool, in the order of their ids.

    A row is a place in it, and may shift when images come or go. Only ids are kept, and shown to users.
    """

    def __init__(
        self,
        folder: Path,
        parts: list[Part],
        without: Collection[int] = (),
        opened: Mapping[str, PartFile] = {},
    ) -> None:
        self._folder, self._parts, self._without = folder, parts, list(without)
        self._files = [opened.get(part.file) or PartFile(folder / part.file) for part in parts]
        self._readers: dict[int, Callable[[str], Stored]] = {}

    def __len__(self) -> int:
        return len(self.ids)

    def __contains__(self, image: int) -> bool:
        return bool(len(self) and 0 <= image <= self.ids[-1] and self.ids[self.row_of(image)] == image)

    @cached_property
    def ids(self) -> np.ndarray:
        return self.column("ids")

    @cached_property
    def digests(self) -> np.ndarray:
        """Of each image as it is shown: its pixels, orientation and colours. They are the caches' keys."""
        return self.column("digests")

    @cached_property
    def pixel_digests(self) -> np.ndarray:
        """Each image's identity, which no edit of its metadata changes."""
        return self.column("pixel_digests")

    @cached_property
    def file_digests(self) -> np.ndarray:
        """Of the bytes. They tell an unchanged file without decoding, whatever the decoder's version."""
        return self.column("file_digests")

    @cached_property
    def stamps(self) -> np.ndarray:
        return self.column("stamps")

    @cached_property
    def paths(self) -> list[str]:
        """Relative to the first source's folder. Those from elsewhere are absolute, so none clash."""
        paths: list[str] = []
        for part, file in zip(self._parts, self._files, strict=True):
            foreign = part.root if part.root != self._parts[0].root else None
            paths += [str(Path(foreign, name)) for name in file.paths] if foreign else file.paths
        return [paths[place] for place in self._places.tolist()]

    def column(self, name: str) -> np.ndarray:
        """A new array on each call."""
        return self._stored(name)[self._places]

    def features(self) -> np.ndarray:
        """A new array on each call. Only in a project of ready-made features, which has one part."""
        features = self._files[0].read("features")
        return features[self._places] if self._without else features

    def rows_of(self, ids: list[int] | np.ndarray) -> np.ndarray:
        return np.searchsorted(self.ids, ids)

    def row_of(self, image: int) -> int:
        return int(np.searchsorted(self.ids, image))

    def only(self, ids: list[int] | np.ndarray) -> "Catalog":
        without = [*self._without, *np.setdiff1d(self.ids, ids).tolist()]
        opened = {part.file: file for part, file in zip(self._parts, self._files, strict=True)}
        return Catalog(self._folder, self._parts, without, opened)

    def file(self, row: int) -> Path | None:
        """None for an image that has no file of its own."""
        root = self._parts[self.part_numbers[row]].root
        return Path(root, self.paths[row]) if root else None

    @cached_property
    def part_numbers(self) -> np.ndarray:
        """For each row, the place of its part among the catalog's."""
        return np.repeat(np.arange(len(self._parts)), [part.count for part in self._parts])[self._places]

    def read(self, row: int) -> Stored:
        """From the source, and only if it is still the image that was labelled and embedded."""
        try:
            return self._read(row)
        except UnreadableImage as reason:
            raise UsageError(
                f"Cannot use {self.file(row) or self.paths[row]}: {reason}. Put it back, or run "
                "`ssal add FOLDER` on the folder as it is now."
            ) from None

    def shows(self, row: int, stored: Stored) -> bool:
        """Whether that is the row's image, perhaps with other metadata. Raises UnreadableImage."""
        same_bytes = content_digest(stored) == int(self.file_digests[row])
        return same_bytes or digest_of(stored) == int(self.pixel_digests[row])

    def faults(self, rows: Iterable[int] | None = None) -> dict[int, str]:
        """By id, why a file no longer holds the image that was taken in. A touched file is read once."""
        touched = self._touched(range(len(self)) if rows is None else rows)
        if not touched:
            return {}
        found_intact, marks = (
            ArrayCache("files/intact.bin", (), np.uint8),
            np.fromiter(touched.values(), "u8"),
        )
        faults, intact = {}, []
        for row, known in zip(touched, np.isin(marks, found_intact.keys()), strict=True):
            if not known:
                try:
                    self._read(row)
                    intact.append(touched[row])
                except UnreadableImage as reason:
                    faults[int(self.ids[row])] = str(reason)
        if intact:
            with suppress(OSError):  # It only saves time.
                found_intact.append(np.array(intact, np.uint64), np.zeros(len(intact), np.uint8))
        return faults

    def _touched(self, rows: Iterable[int]) -> dict[int, int]:
        """The rows whose files have another stamp, each with a mark for this image in this file's state."""
        touched: dict[int, int] = {}
        if not any(part.root for part in self._parts):
            return touched
        for row in rows:
            if root := self._parts[self.part_numbers[row]].root:
                path, identity = self.paths[row], self.pixel_digests[row]
                if (stamp := stamp_of(root, path)) != self.stamps[row]:
                    touched[row] = content_digest(os.fsencode(f"{root} {path} {stamp} {identity}"))
        return touched

    def _read(self, row: int) -> Stored:
        try:
            stored = self._reader(int(self.part_numbers[row]))(self.paths[row])
        except IndexError:
            raise UnreadableImage("its source has become shorter") from None
        if not self.shows(row, stored):
            raise UnreadableImage(CHANGED)
        return stored

    def _reader(self, index: int) -> Callable[[str], Stored]:
        if index not in self._readers:
            part = self._parts[index]
            if part.root:
                self._readers[index] = partial(read_file, Path(part.root))
            elif part.archive:
                self._readers[index] = archive_reader(self._folder / part.archive)
            else:
                self._readers[index] = getattr(open_source(part.source, labeled=True), part.split).read
        return self._readers[index]

    @cached_property
    def _places(self) -> np.ndarray:
        """Where each row stands among the rows of all parts, whose ids may interleave."""
        ids = self._stored("ids")
        order = np.argsort(ids, kind="stable")
        return order[~np.isin(ids[order], self._without)] if self._without else order

    def _stored(self, name: str) -> np.ndarray:
        return np.concatenate([file.column(name) for file in self._files])


class Catalogs:
    """A project's images at one moment. They stay readable whatever later changes delete."""

    def __init__(
        self, folder: Path, state: ImageState, gone: Collection[int], before: "Catalogs | None" = None
    ) -> None:
        """What `before` has read of files that are still in use is not read again."""
        known = before._opened if before else {}
        self._opened: dict[str, PartFile] = {
            part.file: known.get(part.file) or PartFile(folder / part.file) for part in state.parts
        }

        def catalog(role: str, without: Collection[int] = ()) -> Catalog:
            return Catalog(folder, [part for part in state.parts if part.role == role], without, self._opened)

        self.pool = catalog("pool", {*state.held, *gone})
        self.images = catalog("pool", gone) if state.held else self.pool
        """All that can be given a label: the pool and the held-out folders."""
        self.images_with_gone = catalog("pool")
        """Also those whose file is missing or has changed."""
        self.test = catalog("test")
