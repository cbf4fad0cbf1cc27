"""The device to compute on, and the precision that is fastest there."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from ssal_cli.common.errors import UsageError
from ssal_cli.common.launch import launch
from ssal_cli.common.progress import warn
from ssal_cli.compute.private import cpu_has_bfloat16, onednn_linear
from ssal_cli.compute.self_check import fault_of

CPU, MPS = torch.device("cpu"), torch.device("mps")
ONEDNN_FROM = 1 << 23
"""Multiply-adds below which setting up oneDNN costs more than it saves."""


def pick_device(name: str = "auto") -> torch.device:
    """Where to train and select: a CUDA GPU that has passed its self-check, or else the CPU.

    Apple's GPU has no float64, which selection needs, so it is only for `pick_embedding_device`.
    """
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if name == "mps" and not torch.backends.mps.is_available():
        raise UsageError("There is no device mps: torch sees no Apple GPU. Use --device cpu.")
    if name in ("cpu", "mps"):
        return CPU
    device = _cuda_device(name)
    if not _works(device):
        return CPU
    torch.cuda.set_device(device)
    return device


def pick_embedding_device(name: str = "auto") -> torch.device:
    """Where to run a frozen encoder: as `pick_device`, or on Apple's GPU if that passes its self-check."""
    device = pick_device(name)
    on_apple = name in ("auto", "mps") and torch.backends.mps.is_available()
    return MPS if on_apple and _works(MPS) else device


@cache
def _works(device: torch.device) -> bool:
    try:
        if device.type == "cuda":  # torch answers questions about the current one.
            torch.cuda.set_device(device)
        fault = fault_of(device, pick_precision(device))
    except RuntimeError as error:  # Such as a card for which this build of torch has no kernels.
        fault = str(error).strip().partition("\n")[0].rstrip(".")
    if fault is not None:
        warn(
            f"The GPU ({device}) failed its self-check, so ssal uses the CPU: {fault}. "
            "Another build of torch, or a newer driver, may suit it."
        )
    return fault is None


def _cuda_device(name: str) -> torch.device:
    kind, _, number = name.partition(":")
    if not (kind == "cuda" and (number or "0").isdecimal()):
        raise UsageError(f"Unknown device {name!r}. Use auto, cpu, cuda, cuda:N or mps.")
    index, job = int(number or 0), launch()
    if job.count > 1:
        index = job.local_rank
        if number or index >= torch.cuda.device_count():
            raise UsageError(
                f"Under torchrun each process takes a GPU of its own, and torch sees "
                f"{torch.cuda.device_count()} here. Choose them with CUDA_VISIBLE_DEVICES, not "
                "--device cuda:N, and keep --nproc-per-node within their number."
            )
    if index >= torch.cuda.device_count():
        raise UsageError(
            f"There is no device {name}: torch sees {torch.cuda.device_count()} CUDA GPUs. Use --device cpu."
        )
    return torch.device("cuda", index)


def pick_precision(device: torch.device, name: str = "auto") -> torch.dtype:
    """Half precision only where instructions for it exist: emulated, it is several times slower."""
    if name != "auto":
        return getattr(torch, name)
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
    if device.type == "mps":
        return torch.float32
    return torch.bfloat16 if cpu_has_bfloat16() else torch.float32


def autocast(device: torch.device, precision: torch.dtype, constant_weights: bool = False) -> torch.autocast:
    """Mixed precision on the device; `torch.float32` turns it off for a region."""
    kind = "cuda" if device.type == "cuda" else "cpu"
    enabled = precision != torch.float32
    # Cached casts would outlive an optimiser step inside a CUDA graph.
    return torch.autocast(
        kind, precision if enabled else None, enabled=enabled, cache_enabled=constant_weights
    )


_exact_lock = threading.Lock()
_before_exact: list[list[str]] = []
"""For each open `exact_float32`, oldest first, the settings that it found."""


@contextmanager
def exact_float32() -> Iterator[None]:
    """Without it, NVIDIA's GPUs may round float32 inputs to ten bits (TF32).

    The setting is the whole process's, so the last thread to leave puts back what the first one found.
    """
    backends: list[Any] = [torch.backends.cudnn.conv, torch.backends.cudnn.rnn, torch.backends.cuda.matmul]  # type: ignore[attr-defined]
    with _exact_lock:
        _before_exact.append([backend.fp32_precision for backend in backends])
        for backend in backends:
            backend.fp32_precision = "ieee"
    try:
        yield
    finally:
        with _exact_lock:
            for backend, precision in zip(backends, _before_exact.pop(), strict=True):
                backend.fp32_precision = precision


def seed_torch(device: torch.device, *seed: int) -> None:
    value = int(np.random.SeedSequence(seed).generate_state(1)[0])
    torch.default_generator.manual_seed(value)
    if device.type == "cuda":
        torch.cuda.default_generators[device.index].manual_seed(value)


def stage(array: np.ndarray, device: torch.device) -> Tensor:
    """On the host, in memory from which the device can copy by itself."""
    tensor = torch.from_numpy(np.ascontiguousarray(array))
    return tensor.pin_memory() if device.type == "cuda" else tensor


def upload(array: np.ndarray, device: torch.device) -> Tensor:
    """Copy to the device without waiting for the work that is queued there."""
    # Only pinned memory is kept alive until such a copy has ended.
    return stage(array, device).to(device, non_blocking=device.type == "cuda")


def inner(a: Tensor, b: Tensor, bias: Tensor | None = None) -> Tensor:
    """`a @ b.T + bias`, without gradient. On AMD processors oneDNN is up to twice as fast as torch's MKL."""
    large = min(len(a), len(b)) > 1 and a.numel() * len(b) >= ONEDNN_FROM
    if large and a.is_cpu and a.dtype == torch.float32 and torch.backends.mkldnn.is_available():
        return onednn_linear(a, b.contiguous(), bias)
    return F.linear(a, b, bias)


def describe(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    return f"CPU, {torch.get_num_threads()} threads, {torch.backends.cpu.get_cpu_capability()}"
