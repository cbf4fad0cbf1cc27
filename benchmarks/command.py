"""Running a real command, with its time and peak memory."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path
from typing import Any, NamedTuple

SSAL = (sys.executable, "-m", "ssal_cli")
METER = """
import resource, subprocess, sys, time
started = time.perf_counter()
status = subprocess.run(sys.argv[1:]).returncode
print(f"\\n{time.perf_counter() - started} {resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss}")
sys.exit(status)
"""
"""A small process in between, since a child's peak memory starts at its parent's."""
RSS_BYTES = 1 if sys.platform == "darwin" else 1024


class Finished(NamedTuple):
    seconds: float
    gigabytes: float
    output: str
    messages: str

    @property
    def result(self) -> dict[str, Any]:
        return json.loads(self.output)


class Cli:
    """`ssal COMMAND ... --json` on the project in a folder, with a cache of its own unless it is shared."""

    def __init__(self, folder: Path, shared_cache: bool = False, source: Path | None = None) -> None:
        """`source` is a folder with another version's `ssal_cli`."""
        self._source = source
        self.project, self.cache = folder / "project", folder / "cache"
        self._environment = {} if shared_cache else {"SSAL_CACHE_DIR": str(self.cache)}

    def __call__(self, *arguments: object, **environment: str) -> Finished:
        """`--device` is not an option of every command, so the GPU is hidden instead."""
        words = [*map(str, arguments)]
        common = [] if words == ["--help"] else ["--project", str(self.project), "--json"]
        done = subprocess.run(
            [sys.executable, "-c", METER, *SSAL, *words, *common],
            env=os.environ | {"CUDA_VISIBLE_DEVICES": ""} | self._environment | environment,
            cwd=self._source,
            capture_output=True,
            text=True,
        )
        if done.returncode:
            print(done.stderr, file=sys.stderr)
            reason = next(reversed(re.findall(r".*\w.*", done.stderr)), "")
            raise RuntimeError(f"`ssal {words[0]}` ended with status {done.returncode}. {reason}")
        output, seconds, peak = done.stdout.rsplit(maxsplit=2)
        return Finished(float(seconds), int(peak) * RSS_BYTES / 1e9, output, done.stderr)

    def imports_torch(self, *arguments: object) -> bool:
        imports = self(*arguments, PYTHONPROFILEIMPORTTIME="1").messages
        return "torch" in re.findall(r"^import time:.*\| +(\w+)", imports, re.MULTILINE)
