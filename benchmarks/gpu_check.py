"""Run the CUDA tests and the GPU benchmarks, offline, and write one result file."""

import argparse
import subprocess
import sys
from collections import Counter, defaultdict
from pathlib import Path
from xml.etree import ElementTree

import torch

from benchmarks.bench import Bench
from benchmarks.findings import FAILED, MET, Findings, Row
from benchmarks.machine import ROOT
from benchmarks.runner import RESULTS, run
from benchmarks.sections import gpu
from benchmarks.sizes import Sizes
from ssal_cli.compute.devices import pick_device

TEST_SECONDS = 600


def tests(bench: Bench, findings: Findings) -> None:
    """A row for each test function. A skipped case has checked nothing, so it counts as a failure."""
    report = bench.scratch / "tests.xml"
    command = [sys.executable, "-m", "pytest", "-q", "--tb=short", "-k", "cuda", f"--junitxml={report}"]
    status = subprocess.run(command, cwd=ROOT, timeout=TEST_SECONDS).returncode
    problems = findings.table("Tests that did not pass", "With pytest's message.", "Test", "Message")
    outcomes: dict[str, Counter[bool]] = defaultdict(Counter)
    for case in ElementTree.parse(report).iter("testcase"):
        name = case.attrib["name"]
        faults = [each for each in case if each.tag in ("failure", "error", "skipped")]
        outcomes[name.partition("[")[0]][not faults] += 1
        for fault in faults:
            problems.add(f"`{name}`", f"{fault.tag}: {fault.get('message', '')[:300]}")
    for name, passed in outcomes.items():
        figure = f"{passed[True]} of {passed.total()} passed"
        findings.add(Row(f"`{name}`", figure, "all", FAILED if passed[False] else MET))
    if status:
        findings.add(Row("pytest", f"exit status {status}", "0", FAILED))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=RESULTS / "gpu-check.md")
    out = parser.parse_args().out
    if not torch.cuda.is_available():
        sys.exit(f"Nothing was checked: this needs a CUDA GPU, and torch {torch.__version__} sees none.")
    if pick_device("cuda").type != "cuda":
        sys.exit("Nothing more was checked: after a failed self-check, every figure would be the CPU's.")
    run("GPU check", {"tests": tests, "gpu": gpu.measure}, Sizes(seconds=2), out)


if __name__ == "__main__":
    main()
