"""The runs in a comparison's folder, and their names."""

import json
import re
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote, unquote

from ssal_cli.common.errors import SsalError

PROTOCOL = "protocol.json"
RUN_NAME = re.compile(r"([\w-]+)(\+fa)?(?:\+(.+=.*))?_([a-z0-9-]+)_seed(\d+)")


class Arm(NamedTuple):
    ssl: str
    fa: bool
    strategy: str
    variant: str = ""
    """One setting that differs from the comparison's, as KEY=VALUE."""

    @property
    def method(self) -> str:
        """All but the strategy, for people to read."""
        return f"{self.ssl}{' +FA' * self.fa} {self.variant}".strip()

    @property
    def family(self) -> str:
        """The same for a file's name. The arms of a family share their first model."""
        return self.ssl + "+fa" * self.fa + f"+{quote(self.variant, safe='=')}" * bool(self.variant)

    @property
    def with_random(self) -> "Arm":
        return self._replace(strategy=BASELINE.strategy)

    @property
    def without_fa(self) -> "Arm":
        return self._replace(fa=False, variant="" if self.variant.startswith("realign.") else self.variant)


BASELINE = Arm("supervised", False, "random")
Runs = dict[tuple[Arm, int], dict[str, Any]]
"""By arm and seed, a run's `history` and `journal`."""


def run_file(folder: Path, arm: Arm, seed: int, suffix: str = "json") -> Path:
    return folder / "runs" / f"{arm.family}_{arm.strategy}_seed{seed}.{suffix}"


def read_run(file: Path) -> dict[str, Any]:
    try:
        return json.loads(file.read_bytes())
    except ValueError:
        raise SsalError(f"{file} is damaged. Delete it, and `ssal compare` makes that run again.") from None


def read_protocol(folder: Path) -> dict[str, Any]:
    try:
        return json.loads((folder / PROTOCOL).read_bytes())
    except ValueError:
        raise SsalError(
            f"{folder / PROTOCOL} is damaged. Delete it, and repeat the `ssal compare`."
        ) from None


def read_runs(folder: Path) -> Runs:
    """All that are finished: the baseline first, and random selection first in each family."""
    files = {}
    for file in folder.glob("runs/*.json"):
        if name := RUN_NAME.fullmatch(file.stem):
            files[Arm(name[1], bool(name[2]), name[4], unquote(name[3] or "")), int(name[5])] = file

    def order(key: tuple[Arm, int]) -> tuple[object, ...]:
        arm = key[0]
        return arm.ssl != BASELINE.ssl, arm.ssl, arm.fa, arm.variant, arm != arm.with_random, key

    return {key: read_run(files[key]) for key in sorted(files, key=order)}
