"""The server's hold on its background processes: starting them, and what they have said last."""

import threading
from collections import deque
from pathlib import Path
from typing import Any, Literal, TypedDict

from ssal_cli.common.errors import SsalError, UsageError
from ssal_cli.common.progress import Message, note, warn
from ssal_cli.project.change import SettingValues
from ssal_cli.web.background.messages import Embedded, Outlook, Standing
from ssal_cli.web.background.worker import Worker

PACKAGE = "ssal_cli.web.background"
MESSAGES_KEPT = 8

ResultKind = Literal["report", "predictions", "folders", "model"]


class Task(TypedDict):
    description: str
    done: int
    total: int


class Result(TypedDict):
    running: bool
    path: str | None
    error: str | None


class Activity(TypedDict):
    tasks: list[Task]
    failures: list[str]
    messages: list[str]
    warning: str | None
    """The newest among the messages."""
    results: dict[ResultKind, Result]


class Supervisor:
    """A reader embeds the images, a learner refits after every answer, and jobs write results."""

    def __init__(self, folder: Path, overrides: SettingValues) -> None:
        self.outlook: Outlook | None = None
        self.standing = Standing(None)
        self.results: dict[ResultKind, Result] = {}
        self._folder, self._overrides = folder, overrides
        self._workers: dict[str, Worker] = {}
        self._embedded: Embedded | None = None
        self._messages: deque[Message] = deque(maxlen=MESSAGES_KEPT)
        self._starting = threading.RLock()

    def start(self) -> None:
        """Also after a failure, of which only the failed process starts again."""
        with self._starting:
            if not self._is_running("Learning"):
                self._start("Learning", "learner:learn")
                if self._embedded:
                    self._receive(self._embedded)
            if not self._is_running("Reading the images"):
                self._start("Reading the images", "reader:read")

    def stop(self) -> None:
        for worker in list(self._workers.values()):
            worker.stop()

    def ask(self, question: str, *arguments: object) -> Any:
        """One of the methods of the learner's `Questions`. It waits for the answer."""
        if self.outlook is None and self._is_running("Learning"):
            raise UsageError("The first images are still being read. Try again in a moment.")
        return self._workers["Learning"].ask(question, *arguments).result()

    @property
    def failures(self) -> list[str]:
        lasting = [(name, each) for name, each in list(self._workers.items()) if name not in self.results]
        return [f"{name} has stopped. {worker.failure}" for name, worker in lasting if worker.failure]

    def activity(self) -> Activity:
        tasks = [task for worker in list(self._workers.values()) for task in worker.tasks.values()]
        messages = list(self._messages)
        return Activity(
            tasks=[Task(description=each.description, done=each.done, total=each.total) for each in tasks],
            failures=self.failures,
            messages=[message.text for message in messages],
            warning=next((message.text for message in reversed(messages) if message.is_warning), None),
            results=dict(self.results),
        )

    def write_result(self, kind: ResultKind) -> None:
        """It returns at once. `results` tells how it goes."""
        with self._starting:
            if kind in self.results and self.results[kind]["running"]:
                return
            self.results[kind] = Result(running=True, path=None, error=None)
        threading.Thread(target=self._write_result, args=(kind,), daemon=True).start()

    def _write_result(self, kind: ResultKind) -> None:
        written: list[object] = []

        def receive(message: object) -> None:
            self._receive(message) if isinstance(message, Message) else written.append(message)

        try:
            self.ask("store")
            worker = Worker(f"{PACKAGE}.results:write", self._folder, kind, receive=receive)
            self._workers[kind] = worker
            worker.join()
            error = worker.failure
        except (SsalError, OSError) as failure:
            error = str(failure)
        self.results[kind] = Result(running=False, path=str(written[0]) if written else None, error=error)

    def _start(self, name: str, target: str) -> None:
        arguments = self._folder, self._overrides
        self._workers[name] = Worker(f"{PACKAGE}.{target}", *arguments, receive=self._receive)

    def _is_running(self, name: str) -> bool:
        return name in self._workers and self._workers[name].running

    def _receive(self, message: object) -> None:
        match message:
            case Outlook():
                self.outlook = message
            case Standing():
                self.standing = message
            case Embedded():
                self._embedded = message
                self._workers["Learning"].ask("take_in", message.overrides)
            case Message(text, is_warning):
                self._messages.append(message)
                warn(text) if is_warning else note(text)
