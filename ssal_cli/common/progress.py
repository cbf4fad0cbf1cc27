"""Progress and warnings, always on standard error."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Protocol

from ssal_cli.common.launch import launch

LOG_EVERY_SECONDS = 10


class Advance(Protocol):
    def __call__(self, count: int = 1, status: str | None = None) -> None: ...


def note(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def warn(message: str) -> None:
    note(f"Warning: {message}")


@contextmanager
def track(description: str, total: int) -> Iterator[Advance]:
    """Show a bar on a terminal, and a line every few seconds in a log."""
    # Another rank's failure ends this process at once, and a bar would leave the cursor hidden.
    with (_bar if sys.stderr.isatty() and launch().count == 1 else _lines)(description, total) as advance:
        yield advance


@contextmanager
def _bar(description: str, total: int) -> Iterator[Advance]:
    from rich.console import Console
    from rich.progress import Progress, TextColumn

    columns = (*Progress.get_default_columns(), TextColumn("{task.fields[status]}"))
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(description, total=total, status="")

        def advance(count: int = 1, status: str | None = None) -> None:
            bar.advance(task, count)
            if status is not None:
                bar.update(task, status=status)

        yield advance


@contextmanager
def _lines(description: str, total: int) -> Iterator[Advance]:
    started = shown = time.monotonic()
    done, latest = 0, ""

    def advance(count: int = 1, status: str | None = None) -> None:
        nonlocal done, latest, shown
        done, latest, now = done + count, status or latest, time.monotonic()
        if done and now - shown > LOG_EVERY_SECONDS:
            shown = now
            left = timedelta(seconds=round((now - started) * (total - done) / done))
            note(f"{description}: {done:,} of {total:,}, {left} left. {latest}".strip())

    yield advance
