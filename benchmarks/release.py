"""The release that some figures are compared with, run from this repository's history."""

import io
import subprocess
import tarfile

from benchmarks.bench import Bench, Unavailable
from benchmarks.command import Cli
from benchmarks.machine import ROOT

RELEASE, COMMIT = "0.3.0", "3b444af"


def released_cli(bench: Bench) -> Cli:
    """With an empty cache, in today's environment."""
    archive = subprocess.run(["git", "archive", COMMIT, "ssal_cli"], cwd=ROOT, capture_output=True)
    if archive.returncode:
        raise Unavailable(f"this checkout lacks commit {COMMIT}")
    source = bench.new_folder()
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(source, filter="data")
    return Cli(bench.new_folder(), source=source)
