"""A project folder: opening it, and changing it under its lock."""

import json
import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np

from ssal_cli.common.errors import SsalError, UsageError
from ssal_cli.common.files import write_file
from ssal_cli.common.locks import Lock
from ssal_cli.common.progress import warn
from ssal_cli.project.catalog import Catalog
from ssal_cli.project.hdf5 import write_arrays
from ssal_cli.project.journal import Event, Journal, encode
from ssal_cli.project.state import FORMAT, Model, State
from ssal_cli.sources.folders import PROJECT_MARKER

LOCK = "lock"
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
def creating(folder: Path) -> Iterator[Event]:
    """Yields the first event, to be filled in. The project exists from the moment that is written."""
    require_vacant(folder)
    folder.mkdir(parents=True, exist_ok=True)
    with Lock(folder / LOCK).held(LOCK_WAIT_SECONDS):
        require_vacant(folder)
        event: Event = {"event": "init", "format": FORMAT}
        yield event
        write_file(folder / PROJECT_MARKER, encode(event))


class Project:
    def __init__(self, folder: Path) -> None:
        self.folder = folder.expanduser().absolute()
        journal = Journal(self.folder / PROJECT_MARKER)
        if not journal.path.is_file():
            if journal.backup.is_file():
                raise SsalError(f"{journal.path} is missing. Copy {journal.backup.name} to that name.")
            raise UsageError(f"There is no project in {folder}. Run `ssal init SOURCE`, or pass --project.")
        self.state, self._journal = State(), journal
        self._lock = Lock(self.folder / LOCK)
        self._catalogs: dict[str, Catalog] = {}
        self.refresh()
        journal.require_whole()
        if not self.state.parts:
            raise SsalError(f"{journal.path} has lost its first line. Restore it from a copy.")

    @property
    def pool(self) -> Catalog:
        return self.catalog("pool")

    @property
    def images(self) -> Catalog:
        """All that can be given a label: the pool and the held-out folders."""
        return self.catalog("images" if self.state.held else "pool")

    def catalog(self, role: str) -> Catalog:
        """`pool`, `test`, `images`, or `ever`, which also has the images that are gone."""
        if role not in self._catalogs:
            state = self.state
            without = {"pool": state.held | state.gone.keys(), "images": set(state.gone)}.get(role, set())
            parts = [part for part in state.parts if (part.role == "test") == (role == "test")]
            self._catalogs[role] = Catalog(self.folder, parts, without)
        return self._catalogs[role]

    def refresh(self) -> None:
        """Take in what other processes have committed."""
        for event in self._journal.read_new():
            if not self.state.understands(event):
                raise SsalError(f"{self.folder} was written by a newer ssal. Upgrade ssal to open it.")
            try:
                self.state.apply(event)
            except (KeyError, TypeError):
                raise SsalError(
                    f"Line {self.state.events + 1} of {self._journal.path} does not follow from those before "
                    f"it. Put back any line that was removed, from {self._journal.backup.name}, or upgrade "
                    "ssal if a newer one wrote it."
                ) from None
            if event["event"] == "images":
                self._catalogs.clear()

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

    @contextmanager
    def noting(self) -> Iterator[Callable[[Event], None]]:
        """For results that can be computed again. A read-only project keeps them in memory alone."""
        with ExitStack() as stack:
            keep = self.commit
            try:
                stack.enter_context(self.writing())
            except OSError as error:
                warn(f"The result will not be recorded in {self.folder}: {error.strerror}.")
                keep = self.state.apply
            yield keep

    def commit(self, event: Event) -> None:
        """Only inside `writing`. Files that the event names must already be on disk."""
        self._journal.append(event)
        self.refresh()

    def round_folder(self, number: int) -> Path:
        return self.folder / "rounds" / f"{number:03}"

    def current_model(self) -> Model:
        model = self.state.model
        if model is None:
            raise UsageError(f"There is no model yet. Run `{self.next_command(wanting_model=True)}` first.")
        if not self.state.model_is_current:
            raise UsageError(
                f"The model is older than the labels: it was trained on {model.labeled:,} and there are "
                f"{len(self.state.labels):,} now, or labels or images have changed. Run `ssal train` first."
            )
        return model

    def next_command(self, wanting_model: bool = False) -> str:
        state, trainable = self.state, self.state.trainable
        if state.pending and not (wanting_model and trainable):
            return "ssal label"
        if trainable and not state.model_is_current:
            return "ssal train"
        scorable = state.simulation or state.count("test") or state.audit_labels
        unscored = state.model and not state.model.metrics and scorable
        if trainable and (unscored or len(state.labels) == state.count("pool")):
            return "ssal evaluate" if scorable else "ssal predict --out FILE.csv"
        return "ssal select --budget N"

    def _publish(self) -> None:
        """Write the files that follow from the journal, and remove those that it no longer names."""
        self._journal.back_up()
        state = self.state
        ids = np.array(sorted(state.labels), np.int64)
        index = {name: number for number, name in enumerate(state.classes)}
        labels = np.array([index[state.labels[image]] for image in ids.tolist()], np.int64)
        write_arrays(
            self.folder / "pools/labeled.h5", {"ids": ids, "labels": labels, "classes": state.classes}
        )
        write_arrays(self.folder / "pools/unlabeled.h5", {"ids": self.pool.ids[~np.isin(self.pool.ids, ids)]})
        for number, events in state.rounds.items():
            path, record = self.round_folder(number) / "record.json", json.dumps(events).encode()
            if not path.is_file() or path.read_bytes() != record:
                write_file(path, record)
        kept = {self.folder / model.folder for model in state.models.values()}
        for folder in set(self.folder.glob("rounds/*/model-*")) - kept:
            shutil.rmtree(folder)
        for pattern in (".*.partial", "images/.*.partial", "pools/.*.partial", "rounds/*/.*.partial"):
            for path in self.folder.glob(pattern):
                path.unlink()
