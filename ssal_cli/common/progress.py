"""Long work reports as events. The terminal draws them, unless someone else listens, as the page does."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from itertools import count
from typing import Protocol


@dataclass(frozen=True)
class Message:
    text: str
    is_warning: bool = False


@dataclass(frozen=True)
class Progress:
    """How far one task has come. Tasks may nest."""

    task: int
    """The same in all of a task's events."""
    description: str
    total: int
    done: int = 0
    status: str = ""
    ended: bool = False
    """In the task's last event, whether or not it succeeded."""


Listener = Callable[[Message | Progress], None]
"""It is called in the working thread. An exception that it raises stops the work."""


class Advance(Protocol):
    def __call__(self, count: int = 1, status: str | None = None) -> None: ...


_listener: ContextVar[Listener] = ContextVar("listener")
_tasks = count()


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """Send this thread's events to `listener`, and not to the terminal."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def note(message: str) -> None:
    _current()(Message(message))


def warn(message: str) -> None:
    _current()(Message(message, is_warning=True))


@contextmanager
def track(description: str, total: int) -> Iterator[Advance]:
    listener, latest = _current(), Progress(next(_tasks), description, total)

    def advance(count: int = 1, status: str | None = None) -> None:
        nonlocal latest
        latest = Progress(latest.task, description, total, latest.done + count, status or latest.status)
        listener(latest)

    listener(latest)
    try:
        yield advance
    finally:
        listener(replace(latest, ended=True))


def _current() -> Listener:
    from ssal_cli.common.terminal import TERMINAL

    return _listener.get(TERMINAL)
