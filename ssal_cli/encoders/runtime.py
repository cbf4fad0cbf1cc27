"""Running graphs in ONNX Runtime, on the CPU."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from ssal_cli.encoders.graph import OnnxModel

NO_TELEMETRY = "ORT_DISABLE_TELEMETRY"
FATAL = 4
"""The log level that is silent. Every error also arrives as an exception."""
BATCH = 4


@contextmanager
def without_telemetry() -> Iterator[None]:
    """ONNX Runtime reads this variable when it starts. Its function alone would let a first event out."""
    unset = NO_TELEMETRY not in os.environ
    os.environ.setdefault(NO_TELEMETRY, "1")
    try:
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        yield
    finally:
        if unset:
            os.environ.pop(NO_TELEMETRY, None)


def default_threads() -> int:
    """As many as torch would take, for callers that do not import it."""
    limit = os.environ.get("OMP_NUM_THREADS", "")
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores, int(limit) or cores) if limit.isdecimal() else cores


class Session:
    """A graph with one input. Each thread takes rows of its own, which beats sharing every operation."""

    def __init__(self, model: "OnnxModel", outputs: Sequence[str] | None = None) -> None:
        with without_telemetry():
            import onnxruntime

            options = onnxruntime.SessionOptions()
            options.intra_op_num_threads, options.log_severity_level = 1, FATAL
            # The runtime may keep pointing into these arrays.
            self._weights = [
                onnxruntime.OrtValue.ortvalue_from_numpy(each) for each in model.weights.values()
            ]
            if model.weights:
                options.add_external_initializers(list(model.weights), self._weights)
            self._session = onnxruntime.InferenceSession(
                model.proto.SerializeToString(), options, providers=["CPUExecutionProvider"]
            )
        self._input, self._outputs = self._session.get_inputs()[0].name, outputs
        self._batch = 1 if model.one_at_a_time else BATCH

    def run(self, rows: np.ndarray) -> list[np.ndarray]:
        """The outputs for one batch, computed in this thread."""
        return self._session.run(self._outputs, {self._input: rows})

    @contextmanager
    def running(self, threads: int) -> Iterator[Callable[[np.ndarray], list[np.ndarray]]]:
        """As `run`, for any number of rows."""

        def divided(rows: np.ndarray) -> list[np.ndarray]:
            batch = max(1, min(self._batch, len(rows) // threads))
            shares = [rows[start : start + batch] for start in range(0, len(rows), batch)]
            return [np.concatenate(parts) for parts in zip(*workers.map(self.run, shares), strict=True)]

        with ThreadPoolExecutor(threads) as workers:
            yield divided
