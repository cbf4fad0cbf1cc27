"""The hardware and the software that a run measures."""

import os
import platform
import subprocess
from dataclasses import replace
from importlib.metadata import PackageNotFoundError, version
from importlib.util import find_spec
from pathlib import Path

import torch

from benchmarks.bench import Bench, Unavailable
from ssal_cli.compute.devices import describe, pick_device, pick_precision

ROOT = Path(__file__).parent.parent
PACKAGES = ("ssal", "torch", "torchvision", "timm", "numpy", "pillow", "semilearn", "scikit-activeml")


def has_bfloat16() -> bool:
    return pick_precision(torch.device("cpu")) == torch.bfloat16


def with_bfloat16(bench: Bench) -> Bench:
    if not has_bfloat16():
        raise Unavailable("this CPU has no bfloat16 instructions")
    return bench


def without_bfloat16(bench: Bench) -> Bench:
    if has_bfloat16() and platform.machine() != "x86_64":
        raise Unavailable("bfloat16 instructions can be turned off only on x86")
    return replace(bench, capped=has_bfloat16())


def without_bfloat16_label() -> str:
    return "without bfloat16" + " (emulated: instructions capped at AVX2)" * has_bfloat16()


def with_gpu(bench: Bench) -> Bench:
    if not torch.cuda.is_available():
        raise Unavailable("no GPU")
    return replace(bench, device="cuda")


def require(module: str) -> None:
    if find_spec(module) is None:
        raise Unavailable(f"{module} is not installed; `make peers` installs it")


def description() -> list[tuple[str, str]]:
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 1e9
    bfloat16 = f"{'with' if has_bfloat16() else 'no'} bfloat16 instructions"
    gpu = f"{describe(pick_device())}, CUDA {torch.version.cuda}" if torch.cuda.is_available() else "none"
    return [
        ("Processor", f"{_processor()}; {describe(torch.device('cpu'))}, {bfloat16}"),
        ("Memory", f"{memory:.0f} GB"),
        ("GPU", gpu),
        ("Load average at the start", f"{os.getloadavg()[0]:.1f}"),
        ("System", f"{platform.system()} {platform.machine()}, Python {platform.python_version()}"),
        ("Versions", ", ".join(f"{name} {_version(name)}" for name in PACKAGES)),
        ("Commit", _commit()),
    ]


def _processor() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return next(names, platform.processor() or "unknown")


def _version(package: str) -> str:
    try:
        return version(package)
    except PackageNotFoundError:
        return "not installed"


def _commit() -> str:
    try:
        command = ["git", "describe", "--always", "--dirty"]
        return subprocess.check_output(command, cwd=ROOT, text=True, stderr=subprocess.DEVNULL).strip()
    except (OSError, subprocess.CalledProcessError):
        return "unknown"
