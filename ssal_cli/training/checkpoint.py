"""Saving a run now and then, and when it is told to stop."""

import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

import torch

from ssal_cli.common.errors import Interrupted
from ssal_cli.common.files import written_aside
from ssal_cli.common.progress import warn
from ssal_cli.compute import ranks

SAVE_EVERY_SECONDS = 30
FORMAT = 2
"""Of the saved state. A checkpoint of another format is passed over."""


class Checkpoint:
    def __init__(self, path: Path, identity: str) -> None:
        """Only a run with the same identity (settings, images and labels) resumes."""
        self.path, self.identity = path, f"{FORMAT} {identity}"
        self._saved_at, self._signal = time.monotonic(), 0

    def load(self) -> dict[str, Any] | None:
        return ranks.from_lead(self._read)

    def _read(self) -> dict[str, Any] | None:
        if not self.path.exists():
            return None
        try:
            with ZipFile(self.path) as archive:  # torch.load does not look at the checksums.
                if archive.testzip():
                    raise BadZipFile
            state = torch.load(self.path, map_location="cpu", weights_only=True)
            return state if state["identity"] == self.identity else None
        except Exception:  # Damage shows as almost any error, and the run can always start again.
            warn(f"{self.path} is damaged, so training starts from the beginning.")
            return None

    def offer(self, state: Callable[[], dict[str, Any]], last: bool = False) -> None:
        """Save if it is time. `last` marks the end of a stage, which is worth keeping after a long one."""
        waited = time.monotonic() - self._saved_at
        stop = ranks.largest(self._signal)
        if ranks.leads() and (stop or waited > SAVE_EVERY_SECONDS / (10 if last else 1)):
            with written_aside(self.path) as aside, aside.open("wb") as file:
                torch.save(state() | {"identity": self.identity}, file)
            self._saved_at = time.monotonic()
        if stop:
            ranks.wait()  # The first rank to stop ends the job, so the file must be complete by then.
            raise Interrupted("Training was stopped and saved. Run the same command to continue.", stop)

    @contextmanager
    def deferring_signals(self) -> Iterator[None]:
        """Let Ctrl-C and SIGTERM wait for the end of the step."""

        def defer(number: int, _: object) -> None:
            self._signal = number

        numbers = (
            (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
        )
        previous = {number: signal.signal(number, defer) for number in numbers}
        try:
            yield
        finally:
            for number, handler in previous.items():
                signal.signal(number, handler)
