"""Progress and warnings on standard error: bars on a terminal, and a line every few seconds in a log."""

import sys
import time
from datetime import timedelta
from typing import Any

from ssal_cli.common.launch import launch
from ssal_cli.common.progress import Message, Progress

LOG_EVERY_SECONDS = 10


class Terminal:
    def __init__(self) -> None:
        self._display: Any = None
        self._bars: dict[int, Any] = {}
        self._times: dict[int, tuple[float, float]] = {}
        """When each task began, and when its last line was printed."""

    def __call__(self, event: Message | Progress) -> None:
        if isinstance(event, Message):
            _print(f"Warning: {event.text}" if event.is_warning else event.text)
        # Another rank's failure ends this process at once, and a bar would leave the cursor hidden.
        elif sys.stderr.isatty() and launch().count == 1:
            self._draw(event)
        else:
            self._log(event)

    def _draw(self, event: Progress) -> None:
        if not self._bars:
            self._display = _new_display()
            self._display.start()
        if event.task not in self._bars:
            self._bars[event.task] = self._display.add_task(event.description, total=event.total, status="")
        self._display.update(self._bars[event.task], completed=event.done, status=event.status)
        if event.ended:
            self._display.remove_task(self._bars.pop(event.task))
            if not self._bars:
                self._display.stop()

    def _log(self, event: Progress) -> None:
        now = time.monotonic()
        started, printed = self._times.setdefault(event.task, (now, now))
        if event.ended:
            del self._times[event.task]
        elif event.done and now - printed > LOG_EVERY_SECONDS:
            self._times[event.task] = started, now
            left = timedelta(seconds=round((now - started) * (event.total - event.done) / event.done))
            _print(
                f"{event.description}: {event.done:,} of {event.total:,}, {left} left. {event.status}".strip()
            )


def _new_display() -> Any:
    from rich import console, progress

    columns = (*progress.Progress.get_default_columns(), progress.TextColumn("{task.fields[status]}"))
    return progress.Progress(
        *columns, console=console.Console(stderr=True), transient=True, redirect_stdout=False
    )


def _print(line: str) -> None:
    print(line, file=sys.stderr, flush=True)


TERMINAL = Terminal()
