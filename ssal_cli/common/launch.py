"""This process's place in a job that `torchrun` started."""

import os
from dataclasses import dataclass


@dataclass(frozen=True)
class Launch:
    rank: int = 0
    count: int = 1
    local_rank: int = 0
    """Among the processes on this machine."""


def launch() -> Launch:
    """All three variables must be set: schedulers export some of them to every command of a job."""
    values = [os.environ.get(name, "") for name in ("RANK", "WORLD_SIZE", "LOCAL_RANK")]
    return Launch(*map(int, values)) if all(value.isdecimal() for value in values) else Launch()
