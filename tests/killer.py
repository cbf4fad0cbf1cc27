"""Runs one command again and again, on copies of a project, failing at a later write each time.

Usage: killer.py kill|full PROJECT OUT ARGUMENT...   Leaves OUT/0, OUT/1, ...; the last one ran to its end.
"""

import contextlib
import errno
import itertools
import os
import shutil
import signal
import sys
from pathlib import Path

import torch

import ssal_cli.workflow.select  # noqa: F401  Loaded once, before forking.
from ssal_cli.cli.app import main

fault, project, out, *arguments = sys.argv[1:]
torch.set_num_threads(1)
torch.optim.SGD([torch.zeros(1)])  # Its first use imports for seconds.


def fail_at(wanted):
    calls = itertools.count()

    def guarded(real):
        def call(*given, **named):
            if next(calls) == wanted:
                Path(out, "failed").touch()
                if fault == "kill":
                    os.kill(os.getpid(), signal.SIGKILL)
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            return real(*given, **named)

        return call

    os.fsync, os.replace = guarded(os.fsync), guarded(os.replace)


Path(out).mkdir()
for attempt in itertools.count():
    copy = Path(out, str(attempt))
    if Path(project).exists():
        shutil.copytree(project, copy)
    if not os.fork():
        fail_at(attempt)
        with contextlib.suppress(SystemExit):
            main([*arguments, "--project", str(copy)])
        os._exit(0)  # Unloading torch takes a second.
    os.wait()
    if not Path(out, "failed").exists():
        break
    Path(out, "failed").unlink()
