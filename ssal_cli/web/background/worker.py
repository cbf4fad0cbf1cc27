"""One function in a process of its own, so that a crash there costs no label."""

import multiprocessing
import os
import signal
import threading
import traceback
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import AbstractContextManager, suppress
from contextvars import copy_context
from itertools import count
from multiprocessing.connection import Connection
from pkgutil import resolve_name
from typing import Any, NoReturn

from ssal_cli.common.errors import SsalError, explain
from ssal_cli.common.progress import Message, Progress, listening, warn
from ssal_cli.compute.host import keep_freed_memory
from ssal_cli.web.background.messages import Failure, Question, Reply


class Worker:
    """The server's end. `target` is `module:function`, so that the server need not import it.

    The function gets a `Link` and the arguments. What it sends, apart from progress and replies, goes to
    `receive`, in a thread of the worker's own.
    """

    def __init__(self, target: str, *arguments: object, receive: Callable[[object], None]) -> None:
        self.tasks: dict[int, Progress] = {}
        self.failure: str | None = None
        self._receive, self._stopped = receive, False
        self._waiting: dict[int, Future[Any]] = {}
        self._numbers, self._sending = count(), threading.Lock()
        context = multiprocessing.get_context("spawn")
        self._pipe, far_end = context.Pipe()
        self._process = context.Process(target=_main, args=(far_end, target, arguments), daemon=True)
        self._process.start()
        far_end.close()
        self.running = True
        self._listener = threading.Thread(target=self._listen, daemon=True)
        self._listener.start()

    def ask(self, name: str, *arguments: object) -> Future[Any]:
        """The future raises SsalError if the question fails, or the process ends first."""
        future: Future[Any] = Future()
        with self._sending:
            if not self.running:
                future.set_exception(self._ended())
                return future
            self._waiting[number := next(self._numbers)] = future
            with suppress(OSError):  # The listener finds the pipe closed too, and fails the future.
                self._pipe.send(Question(number, name, arguments))
        return future

    def join(self) -> None:
        self._listener.join()

    def stop(self) -> None:
        """At once. Whatever a worker writes is whole or not there."""
        self._stopped = True
        self._process.kill()
        self.join()

    def _listen(self) -> None:
        with suppress(EOFError, OSError):
            while True:
                self._take(self._pipe.recv())
        self._process.join()
        if self._process.exitcode and not (self.failure or self._stopped):
            self.failure = (
                f"Its process ended with status {self._process.exitcode}, perhaps for lack of memory."
            )
        if self.failure:
            warn(self.failure)
        with self._sending:
            self.running, self.tasks = False, {}
            self._pipe.close()
        for future in self._waiting.values():
            future.set_exception(self._ended())

    def _take(self, message: object) -> None:
        match message:
            case Progress(task=task, ended=True):
                self.tasks = {number: each for number, each in self.tasks.items() if number != task}
            case Progress(task=task):
                self.tasks = self.tasks | {task: message}
            case Reply(number, value, None):
                self._waiting.pop(number).set_result(value)
            case Reply(number, _, error):
                self._waiting.pop(number).set_exception(SsalError(error))
            case Failure(text):
                self.failure = text
            case _:
                self._receive(message)

    def _ended(self) -> SsalError:
        return SsalError(f"The background work has stopped. {self.failure or ''}".strip())


class Link:
    """The worker's end. Any thread may use it."""

    def __init__(self, pipe: Connection) -> None:
        self._pipe, self._sending = pipe, threading.Lock()

    def send(self, message: object) -> None:
        with self._sending:
            self._pipe.send(message)

    def quietly(self) -> AbstractContextManager[None]:
        """Keep back the progress of steps that are too short to show. Messages still go through."""
        return listening(lambda event: self.send(event) if isinstance(event, Message) else None)

    def in_thread(self, work: Callable[[], object]) -> None:
        """A failure there ends the process, as one in the main thread does."""
        threading.Thread(target=copy_context().run, args=(self.vital, work), daemon=True).start()

    def answer_with(self, answerer: object) -> NoReturn:
        """Call the answerer's method for each question, in a thread, so that none waits for a slow one."""

        def answer(question: Question) -> None:
            try:
                self.send(Reply(question.number, getattr(answerer, question.name)(*question.arguments)))
            except Exception as error:
                self.send(Reply(question.number, error=describe(error)))

        while True:
            question = self._pipe.recv()
            self.in_thread(lambda question=question: answer(question))  # type: ignore[misc]

    def vital(self, work: Callable[[], object]) -> None:
        try:
            work()
        except Exception as error:
            if not isinstance(
                error, EOFError | ConnectionResetError | BrokenPipeError
            ):  # The server has gone.
                self.send(Failure(describe(error)))
            os._exit(1)


def describe(error: Exception) -> str:
    """A bug's traceback goes to the terminal."""
    if known := explain(error):
        return str(known)
    traceback.print_exception(error)
    return f"A fault in ssal itself ({type(error).__name__}: {error}). The terminal has the details."


def _main(pipe: Connection, target: str, arguments: tuple[object, ...]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches every process, and is the server's to heed.
    keep_freed_memory()
    link = Link(pipe)
    link.in_thread(_end_with_server)
    with listening(link.send):
        link.vital(lambda: resolve_name(target)(link, *arguments))


def _end_with_server() -> None:
    server = multiprocessing.parent_process()
    assert server is not None
    server.join()
    os._exit(0)
