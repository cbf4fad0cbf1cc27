"""Work that the processes of a job divide and put together again.

Outside `joined` there is one rank, and nothing here touches the network. Inside it, every rank must make
the same calls in the same order.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor
from torch import distributed as dist

from ssal_cli.common.errors import SsalError
from ssal_cli.compute.private import copy_all

SILENCE = timedelta(minutes=5)
"""For a rank to join, or to answer a roll call."""
PATIENCE = timedelta(hours=1)
"""For a live rank to finish its work."""

Value = TypeVar("Value")
_groups: dict[str, Any] = {}


@contextmanager
def joined() -> Iterator[None]:
    """Meet the other ranks at the address in torchrun's environment."""
    try:
        dist.init_process_group("gloo", timeout=SILENCE)
        _groups["cpu"] = dist.new_group(backend="gloo", timeout=PATIENCE)
    except (RuntimeError, ValueError) as error:
        raise SsalError(
            f"Could not meet the other processes of this job: {error}\n"
            "If the machines have several networks, name one in GLOO_SOCKET_IFNAME."
        ) from None
    yield
    _groups.clear()
    dist.destroy_process_group()


def count() -> int:
    return dist.get_world_size() if _groups else 1


def index() -> int:
    return dist.get_rank() if _groups else 0


def leads() -> bool:
    """The lead is the one rank that changes the project and prints."""
    return index() == 0


def group(device: torch.device) -> Any:
    if device.type not in _groups:
        _groups[device.type] = dist.new_group(backend="nccl", timeout=PATIENCE)
    return _groups[device.type]


def share(rows: int) -> np.ndarray | slice:
    """This rank's places in a list, which is dealt out like cards so that each gets some of every part.

    Dealing goes on from the top until all shares are as long, so none is empty. `gather` drops the repeats.
    """
    if count() == 1:
        return slice(None)
    return np.arange(index(), rows + -rows % count(), count()) % max(rows, 1)


def gather(own: Tensor, rows: int) -> Tensor:
    """The whole list, from each rank's share of it."""
    if count() == 1:
        return own
    own = own.contiguous()
    shares = [torch.empty_like(own) for _ in range(count())]
    dist.all_gather(shares, own, group(own.device))
    return torch.stack(shares, 1).flatten(0, 1)[:rows]


def average(tensors: list[Tensor]) -> None:
    """Set each to its mean over the ranks."""
    if count() > 1 and tensors:
        flat = torch.cat([tensor.flatten() for tensor in tensors])
        dist.all_reduce(flat, group=group(flat.device))
        parts = flat.div_(count()).split([tensor.numel() for tensor in tensors])
        copy_all(tensors, [part.view_as(each) for part, each in zip(parts, tensors, strict=True)])


def largest(number: int) -> int:
    """Agreed between the hosts, so that no one waits for a GPU."""
    if count() == 1:
        return number
    value = torch.tensor(number)
    dist.all_reduce(value, dist.ReduceOp.MAX, _groups["cpu"])
    return int(value)


def wait() -> None:
    """Until every rank has come this far."""
    largest(0)


def from_lead(compute: Callable[[], Value]) -> Value:
    """Only the lead computes, and all get its result. Tensors in that must be on the host."""
    if count() == 1:
        return compute()
    values: list[Any] = [compute() if leads() else None]
    dist.broadcast_object_list(values, 0, _groups["cpu"])
    return values[0]


def roll_call(answer: Value) -> list[Value]:
    """Every rank's answer. It has connections of its own, for a thread that runs beside the calls above."""
    answers: list[Any] = [None] * count()
    dist.all_gather_object(answers, answer)
    return answers
