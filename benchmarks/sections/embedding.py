"""Embedding against float32 timm, with the processor's int8 instructions and with AVX2 alone."""

from dataclasses import replace
from pathlib import Path

from benchmarks.bench import Bench, Unavailable
from benchmarks.embedding_speed import ssal_rate, timm_rate
from benchmarks.findings import Findings, Table, Target
from benchmarks.timing import apart

INT8 = {"avx512_vnni", "avx_vnni", "asimddp"}


def measure(bench: Bench, findings: Findings) -> None:
    table = findings.table(
        "Embedding",
        "Images a second through the backbone of `fast`. ssal also reads and writes its caches.",
        *("Instructions", "timm in float32", "ssal", "Ratio"),
    )
    flags = _processor_flags()
    target = Target("Embedding against float32 timm, with int8 instructions", 7, "x")
    with findings.attempt(target):
        if not flags & INT8:
            raise Unavailable("/proc/cpuinfo lists no int8 instructions")
        findings.add(target.judge(_ratio(bench, table, "All of this CPU's")))

    capped = bool(flags & {"avx512f", *INT8})
    target = Target(f"Embedding against float32 timm, AVX2 only{' (emulated)' if capped else ''}", 2.2, "x")
    with findings.attempt(target):
        if "avx2" not in flags:
            raise Unavailable("/proc/cpuinfo does not list AVX2")
        findings.add(target.judge(_ratio(replace(bench, capped=capped), table, "AVX2 only")))


def _processor_flags() -> set[str]:
    info = Path("/proc/cpuinfo")
    return set(info.read_text().split()) if info.exists() else set()


def _ratio(bench: Bench, table: Table, instructions: str) -> float:
    ours, theirs = apart(ssal_rate, bench), apart(timm_rate, bench)
    table.add(instructions, theirs, ours, ours / theirs)
    return ours / theirs
