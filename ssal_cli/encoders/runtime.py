"""Running graphs in ONNX Runtime, on the CPU."""

import os
from abc import abstractmethod
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from ssal_cli.compute.devices import pick_precision
from ssal_cli.encoders.base import Embed, Encoder
from ssal_cli.encoders.spec import EncoderSpec

if TYPE_CHECKING:
    import onnx

NO_TELEMETRY = "ORT_DISABLE_TELEMETRY"
FATAL = 4
"""The log level that is silent. Every error also arrives as an exception."""
FLOAT_BATCH = 4


def int8_is_faster() -> bool:
    """Whether the CPU has vector instructions for products of bytes: AVX2 or later, or Arm's dot product.

    One with bfloat16 instructions has them too, and they do twice as many products.
    """
    if torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512"):
        return True
    extensions = np.show_config("dicts")["SIMD Extensions"]
    return "ASIMDDP" in [*extensions.get("baseline", ()), *extensions.get("found", ())]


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


class Session:
    """A graph with one input, of which each core takes `batch` rows at a time."""

    def __init__(self, model: "onnx.ModelProto", batch: int) -> None:
        with without_telemetry():
            import onnxruntime

            options = onnxruntime.SessionOptions()
            options.intra_op_num_threads, options.log_severity_level = 1, FATAL
            self._session = onnxruntime.InferenceSession(
                model.SerializeToString(), options, providers=["CPUExecutionProvider"]
            )
        self._input, self._batch = self._session.get_inputs()[0].name, batch

    @contextmanager
    def running(self) -> Iterator[Embed]:
        cores = torch.get_num_threads()

        def divided(inputs: Tensor) -> Tensor:
            rows = inputs.cpu().contiguous().numpy()
            batch = max(1, min(self._batch, len(rows) // cores))
            shares = [rows[start : start + batch] for start in range(0, len(rows), batch)]
            return torch.from_numpy(np.concatenate(list(workers.map(self._run, shares))))

        with ThreadPoolExecutor(cores) as workers:
            yield divided

    def _run(self, rows: np.ndarray) -> np.ndarray:
        return self._session.run(None, {self._input: rows})[0]


class GraphEncoder(Encoder):
    """An encoder that can write its own graph, and embeds with that on a CPU."""

    def __init__(self, spec: EncoderSpec) -> None:
        super().__init__(spec)
        self._sessions: dict[bool, Session] = {}

    @property
    @abstractmethod
    def _has_graph(self) -> bool:
        """Whether the weights are in a form that `_graph` can read."""

    @abstractmethod
    def _graph(self, int8: bool) -> "onnx.ModelProto": ...

    def onnx(self) -> "onnx.ModelProto | None":
        return self._graph(int8=False) if self._has_graph else None

    def _embedding(self, device: torch.device, precision: str) -> AbstractContextManager[Embed]:
        int8 = precision == "auto" and int8_is_faster()
        suits = device.type == "cpu" and (int8 or pick_precision(device, precision) == torch.float32)
        if not (suits and self._has_graph):
            return super()._embedding(device, precision)
        with self._loading:
            if int8 not in self._sessions:
                self._sessions[int8] = Session(self._graph(int8), batch=1 if int8 else FLOAT_BATCH)
        return self._sessions[int8].running()
