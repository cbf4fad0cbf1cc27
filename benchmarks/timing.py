"""Timing a call, in a process that no other measurement has touched."""

import multiprocessing
import os
import time
from collections.abc import Callable, Hashable
from concurrent.futures import ProcessPoolExecutor
from typing import Any, TypeVar
from unittest.mock import patch

import torch

from benchmarks.bench import Bench

Result = TypeVar("Result")

AVX2_ONLY = {
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "OPENBLAS_CORETYPE": "Haswell",
}
CUDA_WARM_UP = 10
"""Calls, enough for cuDNN to choose its kernels and for a graph to be captured."""

_results: dict[tuple[Hashable, ...], Any] = {}


def seconds_per_call(work: Callable[[], object], bench: Bench, warm: bool = False) -> float:
    """The mean, since neither a GPU nor a loader's workers finish their work call by call."""
    on_cuda = bench.device != "cpu"
    finish = torch.cuda.synchronize if on_cuda else lambda: None
    for _ in range(0 if warm else CUDA_WARM_UP if on_cuda else 1):
        work()
    finish()
    started, calls = time.perf_counter(), 0
    while not calls or time.perf_counter() - started < bench.sizes.seconds:
        work()
        calls += 1
    finish()
    return (time.perf_counter() - started) / calls


def apart(measure: Callable[..., Result], bench: Bench, *arguments: Hashable, spawn: bool = False) -> Result:
    """`measure(bench, *arguments)` in a new process, once a run, so that sections share their figures.

    Forking from a server spares the imports. A cap must precede them, and a peak of memory include them.
    """
    key = (measure, bench, *arguments)
    if key not in _results:
        multiprocessing.set_forkserver_preload(["torch", "timm"])
        context = multiprocessing.get_context("spawn" if spawn or bench.capped else "forkserver")
        with (
            patch.dict(os.environ, AVX2_ONLY if bench.capped else {}),
            ProcessPoolExecutor(1, context) as process,
        ):
            _results[key] = process.submit(_checked, measure, bench, *arguments).result()
    return _results[key]


def _checked(measure: Callable[..., Result], bench: Bench, *arguments: Hashable) -> Result:
    if bench.capped and (
        torch.backends.cpu.get_cpu_capability() != "AVX2" or torch.ops.mkldnn._is_mkldnn_bf16_supported()
    ):
        raise RuntimeError("This build of torch ignores the cap on instructions.")
    return measure(bench, *arguments)
