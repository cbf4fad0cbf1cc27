"""Running ssal's own commands for the page, in another process, so that a crash there costs no label."""

import subprocess
import sys
import threading
from pathlib import Path
from typing import Any

from ssal_cli.common.errors import UsageError


class Jobs:
    """One at a time."""

    def __init__(self, project: Path) -> None:
        self._project, self._turn = project, threading.Lock()
        self._process: subprocess.Popen[str] | None = None
        self._stopped = False
        self.status: dict[str, Any] = {"running": False}

    def start(self, commands: list[list[str]]) -> None:
        with self._turn:
            if self.status["running"]:
                raise UsageError("The last request is still being worked on.")
            if not commands:
                raise UsageError("Every image has an answer, and the model is up to date.")
            steps = [command[0] for command in commands]
            self._stopped, self.status = False, {"running": True, "steps": steps, "step": 0, "line": ""}
        threading.Thread(target=self._run, args=(commands,), daemon=True).start()

    def stop(self) -> None:
        """Training saves a checkpoint when it is told to end."""
        with self._turn:
            self._stopped, process = True, self._process
        if process:
            process.terminate()
            process.wait()

    def _run(self, commands: list[list[str]]) -> None:
        error, lines = None, list[str]()
        try:
            for step, command in enumerate(commands):
                self.status = self.status | {"step": step, "line": ""}
                if self._follow(command, lines) and not self._stopped:
                    causes = [line.removeprefix("Error: ") for line in lines if line.startswith("Error: ")]
                    error = (causes or lines or [f"`ssal {command[0]}` ended without a word."])[-1]
                    break
        except OSError as failure:
            error = str(failure)
        warnings = [line.removeprefix("Warning: ") for line in lines if line.startswith("Warning: ")]
        self.status = {"running": False, "error": error, "warnings": warnings}

    def _follow(self, command: list[str], lines: list[str]) -> int:
        with self._turn:
            if self._stopped:
                return 0
            self._process = process = subprocess.Popen(
                [sys.executable, "-P", "-m", "ssal_cli", *command, "--project", str(self._project)],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                text=True,
                errors="replace",
            )
        with process:
            for line in filter(None, map(str.strip, process.stderr or ())):
                lines.append(line)
                self.status = self.status | {"line": line}
        return process.returncode
