"""The device to compute on, and the precision that is fastest there."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from ssal_cli.common.errors import UsageError
from ssal_cli.common.launch import launch

ONEDNN_FROM = 1 << 23
"""Multiply-adds below which setting up oneDNN costs more than it saves."""


def pick_device(name: str = "auto") -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    kind, _, number = name.partition(":")
    if name != "cpu" and not (kind == "cuda" and (number or "0").isdecimal()):
        raise UsageError(f"Unknown device {name!r}. Use auto, cpu, cuda or cuda:N.")
    if kind == "cpu":
        return torch.device("cpu")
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
    torch.cuda.set_device(index)
    return torch.device("cuda", index)


def pick_precision(device: torch.device, name: str = "auto") -> torch.dtype:
    """Half precision only where instructions for it exist: emulated, it is several times slower."""
    if name != "auto":
        return getattr(torch, name)
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
    return torch.bfloat16 if cpu_has_bfloat16() else torch.float32


def cpu_has_bfloat16() -> bool:
    if not (torch.backends.mkldnn.is_available() and torch.ops.mkldnn._is_mkldnn_bf16_supported()):
        return False
    # oneDNN also answers yes on AVX-512 processors where it merely emulates bfloat16.
    return torch.backends.cpu.get_cpu_capability() != "AVX512" or torch.cpu._is_avx512_bf16_supported()


def autocast(device: torch.device, precision: torch.dtype, constant_weights: bool = False) -> torch.autocast:
    """Mixed precision on the device; `torch.float32` turns it off for a region."""
    kind = "cuda" if device.type == "cuda" else "cpu"
    enabled = precision != torch.float32
    # Cached casts would outlive an optimiser step inside a CUDA graph.
    return torch.autocast(
        kind, precision if enabled else None, enabled=enabled, cache_enabled=constant_weights
    )


@contextmanager
def exact_float32() -> Iterator[None]:
    """Without it, NVIDIA's GPUs may round float32 inputs to ten bits (TF32)."""
    backends: list[Any] = [torch.backends.cudnn.conv, torch.backends.cudnn.rnn, torch.backends.cuda.matmul]  # type: ignore[attr-defined]
    before = [backend.fp32_precision for backend in backends]
    for backend in backends:
        backend.fp32_precision = "ieee"
    try:
        yield
    finally:
        for backend, precision in zip(backends, before, strict=True):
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
    return stage(array, device).to(device, non_blocking=True)


def inner(a: Tensor, b: Tensor, bias: Tensor | None = None) -> Tensor:
    """`a @ b.T + bias`, without gradient. On AMD processors oneDNN is up to twice as fast as torch's MKL."""
    large = min(len(a), len(b)) > 1 and a.numel() * len(b) >= ONEDNN_FROM
    if large and a.is_cpu and a.dtype == torch.float32 and torch.backends.mkldnn.is_available():
        return onednn_linear(a, b.contiguous(), bias)
    return F.linear(a, b, bias)


def onednn_linear(inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(inputs.contiguous(), weight, bias, "none", [], "")


def describe(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    return f"CPU, {torch.get_num_threads()} threads, {torch.backends.cpu.get_cpu_capability()}"
