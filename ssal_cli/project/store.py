"""A project folder: opening it, and changing it under its lock."""

import errno
import hashlib
import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from pydantic import ValidationError

from ssal_cli.common.cache import cache_folder
from ssal_cli.common.errors import SsalError, UsageError
from ssal_cli.common.files import write_file
from ssal_cli.common.locks import Lock
from ssal_cli.common.progress import warn
from ssal_cli.project.catalog import Catalog, Catalogs
from ssal_cli.project.change import FORMAT
from ssal_cli.project.events import EVENT, Event
from ssal_cli.project.hdf5 import write_arrays
from ssal_cli.project.images import Created
from ssal_cli.project.journal import Journal, Line, encode
from ssal_cli.project.model_files import ModelFiles
from ssal_cli.project.next_step import next_command
from ssal_cli.project.state import Model, State
from ssal_cli.sources.folders import PROJECT_MARKER

LOCK, TRAINING_LOCK = "lock", "training.lock"
LEFT_BY_INIT = {LOCK, "images", "hidden"}
LOCK_WAIT_SECONDS = 2


def require_vacant(folder: Path) -> None:
    """What an interrupted `init` left behind does not count."""
    if (folder / PROJECT_MARKER).exists():
        raise UsageError(f"{folder} is already a project. See `ssal status`, or choose another --project.")
    if folder.exists():
        names = {path.name for path in folder.glob("[!.]*")}
        if not folder.is_dir() or (names and not {LOCK} <= names <= LEFT_BY_INIT):
            raise UsageError(f"{folder} exists and is not an empty folder. Choose another --project.")


@contextmanager
def creating(folder: Path) -> Iterator[Callable[[Created], None]]:
    """Holds the lock while a new project's files are written. It exists once the first event is committed."""
    require_vacant(folder)
    folder.mkdir(parents=True, exist_ok=True)
    with Lock(folder / LOCK).held(LOCK_WAIT_SECONDS):
        require_vacant(folder)
        yield lambda event: write_file(folder / PROJECT_MARKER, encode(event.model_dump()))


def _may_write(folder: Path) -> bool:
    """Tried and not asked, since `os.access` misjudges root and network file systems."""
    try:
        (folder / PROJECT_MARKER).open("r+b").close()
    except OSError:
        return False
    return True


def _in_current_format(folder: Path) -> Path:
    """The folder, migrated if it has to be. A read-only one is migrated as a copy in the cache."""
    journal = folder / PROJECT_MARKER
    first = Journal(journal).first()
    if first is None or first.get("format", FORMAT) >= FORMAT:
        return folder

    from ssal_cli.project.migration import migrate

    if not (_may_write(folder) and os.access(folder, os.W_OK)):
        copy = cache_folder() / "projects" / hashlib.sha256(journal.read_bytes()).hexdigest()[:32]
        if not (copy / PROJECT_MARKER).exists():
            for file in [*folder.glob("*/**/*.*"), journal]:
                write_file(copy / file.relative_to(folder), file.read_bytes())
        folder = copy
    with Lock(folder / LOCK).held(LOCK_WAIT_SECONDS):
        migrate(Journal(folder / PROJECT_MARKER))
    return folder


class Project:
    """A project as it stood when it was opened, or last refreshed.

    Long work reads this snapshot without the lock, and takes the lock with `writing` only to commit.
    """

    def __init__(self, folder: Path) -> None:
        self._named_folder = folder.expanduser().absolute()
        journal = Journal(self._named_folder / PROJECT_MARKER)
        if not journal.path.is_file():
            if journal.backup.is_file():
                raise SsalError(f"{journal.path} is missing. Copy {journal.backup.name} to that name.")
            raise UsageError(f"There is no project in {folder}. Run `ssal init SOURCE`, or pass --project.")
        self.folder = _in_current_format(self._named_folder)
        self.state, self._journal = State(), Journal(self.folder / PROJECT_MARKER)
        self._lock = Lock(self._named_folder / LOCK)
        self._catalogs = Catalogs(self.folder, self.state, ())
        self._model_files: dict[str, ModelFiles] = {}
        self.refresh()
        self._journal.require_whole()
        if not self.state.parts:
            raise SsalError(f"{journal.path} has lost its first line. Restore it from a copy.")

    @property
    def pool(self) -> Catalog:
        return self._catalogs.pool

    @property
    def images(self) -> Catalog:
        """All that can be given a label: the pool and the held-out folders."""
        return self._catalogs.images

    @property
    def images_with_gone(self) -> Catalog:
        """Also those whose file is missing or has changed."""
        return self._catalogs.images_with_gone

    @property
    def test_set(self) -> Catalog:
        return self._catalogs.test

    def files_of(self, model: Model) -> ModelFiles:
        if model.folder not in self._model_files:
            # Only the newest model's stay open beside these, so that many rounds do not use up descriptors.
            newest = self.state.model.folder if self.state.model else None
            self._model_files = {name: files for name, files in self._model_files.items() if name == newest}
            self._model_files[model.folder] = ModelFiles(self.folder / model.folder, model.training.checksum)
        return self._model_files[model.folder]

    def refresh(self) -> None:
        """Take in what other processes have committed."""
        images_changed = False
        for line in self._journal.read_new():
            self._apply(line)
            images_changed |= line["event"] in ("init", "images")
        if images_changed:
            self._catalogs = Catalogs(self.folder, self.state, self.state.gone, self._catalogs)
        if self.state.model:
            self.files_of(self.state.model)  # Opened now, since the next training may delete them.

    def _apply(self, line: Line) -> None:
        newer = SsalError(f"{self.folder} was written by a newer ssal. Upgrade ssal to open it.")
        if line.get("format", FORMAT) > FORMAT:
            raise newer
        try:
            self.state.apply(EVENT.validate_python(line))
        except (KeyError, ValidationError) as error:
            if isinstance(error, ValidationError) and error.errors()[0]["type"] == "union_tag_invalid":
                raise newer from None
            raise SsalError(
                f"Line {self.state.events + 1} of {self._journal.path} does not follow from those before "
                f"it. Put back any line that was removed, from {self._journal.backup.name}, or upgrade "
                "ssal if a newer one wrote it."
            ) from None

    @contextmanager
    def writing(self, publish: bool = True) -> Iterator[None]:
        """Hold the lock; calls may nest. Without `publish` the derived files wait for the next writer."""
        with self._lock.held(LOCK_WAIT_SECONDS):
            self.refresh()
            yield
            try:
                if publish:
                    self._publish()
            except (OSError, SsalError) as error:
                warn(f"The change is saved, but the files that follow from the journal are behind: {error}")

    def require_writable(self) -> None:
        """Before long work whose result could not be committed."""
        if not _may_write(self._named_folder):
            raise OSError(errno.EACCES, os.strerror(errno.EACCES), str(self._named_folder))

    @contextmanager
    def training(self) -> Iterator[None]:
        """One training at a time, since they share a checkpoint. Labels can be saved meanwhile."""
        with Lock(self._named_folder / TRAINING_LOCK).held(LOCK_WAIT_SECONDS):
            self.refresh()
            yield

    def commit(self, event: Event) -> None:
        """Only inside `writing`. Files that the event names must already be on disk."""
        self._journal.append(event.model_dump())
        self.refresh()

    def round_folder(self, number: int) -> Path:
        return self.folder / "rounds" / f"{number:03}"

    def current_model(self) -> Model:
        model = self.state.model
        if model is None:
            raise UsageError(f"There is no model yet. Run `{self.next_command(wanting_model=True)}` first.")
        if not self.state.model_is_current:
            raise UsageError(
                f"The model is older than the labels: it was trained on {model.training.labeled:,} and there "
                f"are {len(self.state.labels):,} now, or labels, classes or images have changed. "
                "Run `ssal train` first."
            )
        return model

    def next_command(self, wanting_model: bool = False) -> str:
        return next_command(self, wanting_model)

    def _publish(self) -> None:
        """Write the files that follow from the journal, and remove what a killed writer left."""
        self._journal.back_up()
        state = self.state
        ids = np.array(sorted(state.labels), np.int64)
        place = {class_id: number for number, class_id in enumerate(state.classes.ids)}
        labels = np.array([place[state.labels[image]] for image in ids.tolist()], np.int64)
        write_arrays(
            self.folder / "pools/labeled.h5", {"ids": ids, "labels": labels, "classes": state.classes.names}
        )
        write_arrays(self.folder / "pools/unlabeled.h5", {"ids": self.pool.ids[~np.isin(self.pool.ids, ids)]})
        for number, events in state.rounds.items():
            path = self.round_folder(number) / "record.json"
            record = json.dumps([event.model_dump() for event in events]).encode()
            if not path.is_file() or path.read_bytes() != record:
                write_file(path, record)
        for pattern in (".journal*.partial", "images/.*.partial", "pools/.*.partial", "rounds/*/.*.partial"):
            for path in self.folder.glob(pattern):
                path.unlink()
