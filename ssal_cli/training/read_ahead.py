"""Reading the next step's images while this one runs."""

from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np
import torch
from torch import Tensor

from ssal_cli.compute.devices import stage


class ReadAhead:
    """All reads go through one thread, since the cache's index is not made for two."""

    def __init__(self, read: Callable[[np.ndarray], np.ndarray], device: torch.device) -> None:
        self._read, self._device = read, device
        self._thread = ThreadPoolExecutor(1, "ssal-read-ahead")
        self._expected: dict[bytes, Future[Tensor]] = {}

    def expect(self, batches: Iterable[np.ndarray]) -> None:
        """Start on these lists of rows, and drop the ones before."""
        self._expected = {rows.tobytes(): self._start(rows) for rows in batches}

    def take(self, rows: np.ndarray) -> Tensor:
        """On the device. Rows that were not expected are read now."""
        reading = self._expected.get(rows.tobytes()) or self._start(rows)
        return reading.result().to(self._device, non_blocking=True)

    def _start(self, rows: np.ndarray) -> Future[Tensor]:
        read, device = self._read, self._device

        def work() -> Tensor:
            # A new thread is on GPU 0, where pinning would open a context for every rank.
            with torch.cuda.device(device if device.type == "cuda" else -1):
                return stage(read(rows), device)

        return self._thread.submit(work)
