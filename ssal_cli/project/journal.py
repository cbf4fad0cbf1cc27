"""The append-only log that is a project's one source of truth. A line is a whole change, or is not there."""

import json
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any

from ssal_cli.common.errors import SsalError
from ssal_cli.common.files import sync_open, write_file, writing_to

Line = dict[str, Any]
"""An event as JSON."""
CHECK = b', "crc": "'


def encode(event: Line) -> bytes:
    content = {key: value for key, value in event.items() if key != "crc"}
    return _sealed(json.dumps(content, allow_nan=False).encode()[:-1]) + b"\n"


def _sealed(body: bytes) -> bytes:
    return b'%s%s%08x"}' % (body, CHECK, zlib.crc32(body))


def _parsed(text: bytes) -> Line | None:
    return json.loads(text) if text and text == _sealed(text.rpartition(CHECK)[0]) else None


class Journal:
    def __init__(self, path: Path) -> None:
        self.path, self.backup = path, path.with_suffix(".backup.jsonl")
        self._end = self._lines = 0

    def first(self) -> Line | None:
        """The first event, which states the format. Damage there is left for `read_new` to name."""
        with self.path.open("rb") as file:
            return _parsed(file.readline().strip())

    def read_new(self) -> list[Line]:
        """The events since the last call."""
        with self.path.open("rb") as file:
            file.seek(self._end)
            lines = file.readlines()
        events = []
        for line in lines:
            text = line.strip()
            if event := _parsed(text):
                events.append(event)
            elif not line.endswith(b"\n"):
                break  # A write that a crash cut short, or that is going on now. Nobody was told it is saved.
            elif text:
                raise SsalError(
                    f"Line {self._lines + 1} of {self.path} is damaged. Replace it with the same line of "
                    f"{self.backup.name}, or restore the file from a copy."
                )
            self._end += len(line)
            self._lines += line.endswith(b"\n")
        return events

    def append(self, event: Line) -> None:
        """The caller holds the project's lock and has read all events."""
        with writing_to(self.path), self.path.open("r+b", buffering=0) as file:
            file.seek(self._end - 1)
            line = memoryview((b"" if file.read(1) == b"\n" else b"\n") + encode(event))
            try:
                file.truncate()
                while line:
                    line = line[file.write(line) :]
                sync_open(file.fileno())
            except OSError:
                file.truncate(self._end)
                raise

    def back_up(self) -> None:
        """The caller holds the project's lock and has read all events."""
        content = self.path.read_bytes()[: self._end]
        if not self.backup.is_file() or self.backup.read_bytes() != content:
            write_file(self.backup, content)

    def require_whole(self) -> None:
        """A journal that was cut short looks like an earlier one. Only its backup can tell."""
        known = 0
        with suppress(OSError, SsalError):
            if self.backup.stat().st_size > self._end:
                known = len(Journal(self.backup).read_new())
        # Read after the backup, since a writer may have lengthened both meanwhile.
        if known and known > len(Journal(self.path).read_new()):
            raise SsalError(
                f"{self.path} has lost changes that {self.backup.name} still has. Copy the backup over "
                "it, or delete the backup to go on without them."
            )
