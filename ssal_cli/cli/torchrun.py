"""A command under `torchrun`: one rank speaks, and a failure on any rank ends them all."""

import io
import os
import signal
import socket
import sys
import threading
import traceback
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout, suppress
from typing import NamedTuple, NoReturn

from ssal_cli.cli.output import show_error
from ssal_cli.common.errors import UsageError, explain
from ssal_cli.common.launch import launch

ROLL_CALL_SECONDS = 0.5


class Outcome(NamedTuple):
    status: int
    message: str = ""
    expected: bool = True


LOST = Outcome(
    1,
    "Another process of this job has died or cannot be reached; its own log may say why. "
    "Run the same command to continue from the last checkpoint.",
)


def refuse_unless_train(arguments: Sequence[str]) -> None:
    """Each process would do the whole of any other command, and all but one would find the project locked."""
    if launch().count > 1 and list(arguments[:1]) != ["train"] and "--help" not in arguments:
        with together("--json" in arguments):
            raise UsageError(
                "Only `ssal train` runs under torchrun. Run other commands directly; "
                "`ssal compare --shard I/N` divides a comparison between jobs."
            )


@contextmanager
def together(as_json: bool) -> Iterator[None]:
    """Outside torchrun this does nothing. Under it, an error in the block ends the process."""
    if launch().count == 1:
        yield
        return
    from ssal_cli.compute import ranks

    with ranks.joined(), ExitStack() as silence:
        watch = _Watch(as_json)
        watch.start()
        if not ranks.leads():
            silence.enter_context(redirect_stdout(io.StringIO()))
            silence.enter_context(redirect_stderr(io.StringIO()))
        try:
            yield
        except (Exception, KeyboardInterrupt) as error:
            # torchrun passes signals on, so a second one may come before the message is out.
            for number in (signal.SIGINT, signal.SIGTERM):
                signal.signal(number, signal.SIG_IGN)
            watch.finish(_outcome_of(error))
        else:
            watch.finish(Outcome(0))


def _outcome_of(error: BaseException) -> Outcome:
    if isinstance(error, KeyboardInterrupt):
        return Outcome(128 + signal.SIGINT, "Stopped. Run the same command to continue.")
    known = explain(error)
    status, message = (known.exit_status, str(known)) if known else (1, traceback.format_exc().strip())
    if launch().rank and status < 128:
        message = f"Rank {launch().rank} on {socket.gethostname()}: {message}"
    return Outcome(status, message, expected=known is not None)


class _Watch(threading.Thread):
    """Asks all ranks how they are doing, since the main thread may be waiting for one that has failed."""

    def __init__(self, as_json: bool) -> None:
        super().__init__(name="ssal-watch", daemon=True)
        self._as_json, self._streams = as_json, (sys.stdout, sys.stderr)
        self._own: Outcome | None = None
        self._finished = threading.Event()

    def finish(self, outcome: Outcome) -> None:
        """Returns only if every rank has ended well."""
        self._own = outcome
        self._finished.set()
        self.join()

    def run(self) -> None:
        from ssal_cli.compute import ranks

        while True:
            try:
                outcomes = ranks.roll_call(self._own)
            except RuntimeError:
                # An unexpected error here is most likely the same broken connection.
                outcome = self._own if self._own and self._own.expected else LOST
                self._report(outcome)
                self._exit(outcome)
            if failure := next((each for each in outcomes if each and each.status), None):
                if launch().local_rank == 0:
                    self._report(failure)
                with suppress(RuntimeError):  # torchrun ends the others as soon as one has gone.
                    ranks.roll_call(None)
                self._exit(failure)
            if all(outcomes):
                return
            self._finished.wait(ROLL_CALL_SECONDS)

    def _report(self, outcome: Outcome) -> None:
        if outcome.status:
            with redirect_stdout(self._streams[0]), redirect_stderr(self._streams[1]), suppress(OSError):
                show_error(outcome.message, self._as_json and launch().rank == 0)

    def _exit(self, outcome: Outcome) -> NoReturn:
        """Nothing gentler ends a thread that waits inside NCCL, and a project is safe against a kill."""
        for stream in self._streams:
            with suppress(OSError):
                stream.flush()
        os._exit(outcome.status)
