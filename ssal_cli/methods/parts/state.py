"""Running state, updated in place and without asking the device for a value."""

import torch
from torch import Tensor, nn


class Average(nn.Module):
    """An exponential moving average. Without a start value, the first update sets it outright."""

    value: Tensor
    started: Tensor

    def __init__(self, start: Tensor, first_sets: bool = False) -> None:
        super().__init__()
        self.register_buffer("value", start.float())
        self.register_buffer("started", torch.tensor(0.0 if first_sets else 1.0))

    @torch.no_grad()
    def update(self, latest: Tensor, momentum: float) -> Tensor:
        """Returns the new average."""
        self.value.lerp_(latest.float(), 1 - momentum * self.started)
        self.started.fill_(1)
        return self.value


class Queue(nn.Module):
    """The newest rows that were pushed. Places that were never filled hold zeros."""

    rows: Tensor
    pushed: Tensor

    def __init__(self, length: int, *shape: int, dtype: torch.dtype = torch.float32) -> None:
        super().__init__()
        self.register_buffer("rows", torch.zeros(length, *shape, dtype=dtype))
        self.register_buffer("pushed", torch.tensor(0))

    @property
    def filled(self) -> Tensor:
        return torch.arange(len(self.rows), device=self.rows.device) < self.pushed

    @torch.no_grad()
    def push(self, rows: Tensor) -> None:
        rows = rows[-len(self.rows) :]
        places = (self.pushed + torch.arange(len(rows), device=rows.device)) % len(self.rows)
        self.rows.index_copy_(0, places, rows.to(self.rows.dtype))
        self.pushed += len(rows)


@torch.no_grad()
def write_rows(bank: Tensor, places: Tensor, rows: Tensor) -> None:
    """`bank[places] = rows`, where the last of several writes to one place wins on every device."""
    order = torch.arange(len(places), device=places.device)
    last = ((places[:, None] == places) * order).amax(1)
    bank.index_copy_(0, places, rows[last].to(bank.dtype))


@torch.no_grad()
def average_by_place(bank: Tensor, places: Tensor, values: Tensor, momentum: float) -> None:
    """A moving average for each place. One that occurs n times moves n steps towards its values' mean."""
    hits = (torch.arange(len(bank), device=bank.device)[:, None] == places).float()
    counts = hits.sum(1)
    bank.lerp_(hits @ values / counts.clamp_min(1), 1 - torch.full_like(counts, momentum) ** counts)
