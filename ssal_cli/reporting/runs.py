"""The runs in a comparison's folder, and their names."""

import json
import re
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote, unquote

from ssal_cli.common.errors import SsalError, UsageError
from ssal_cli.encoders.spec import PRETRAINED

PROTOCOL = "protocol.json"
RUN_NAME = re.compile(r"([^_+]+)(\+fa)?(?:\+(.+=.*))?_([^_]+)_seed(\d+)")
MAX_RUN_NAME = 200
"""File systems allow 255 bytes, and a file that is being written has a longer name."""


class Arm(NamedTuple):
    ssl: str
    fa: bool
    strategy: str
    variant: str = ""
    """One setting that differs from the comparison's, as KEY=VALUE."""

    @property
    def method(self) -> str:
        """All but the strategy, for people to read."""
        parts = [self.ssl, "+FA" if self.fa else "", self.variant]
        return " ".join(filter(None, parts))

    @property
    def family(self) -> str:
        """The same for a file's name. The arms of a family share their first model."""
        parts = [file_part(self.ssl), "fa" if self.fa else "", quote(self.variant, safe="=")]
        return "+".join(filter(None, parts))

    @property
    def with_random(self) -> "Arm":
        return self._replace(strategy=BASELINE.strategy)

    @property
    def without_fa(self) -> "Arm":
        return self._replace(fa=False, variant="" if self.variant.startswith("realign.") else self.variant)


BASELINE = Arm("supervised", False, "random")
Runs = dict[tuple[Arm, int], dict[str, Any]]
"""By arm and seed, a run's `history` and `journal`."""


class Scoring(NamedTuple):
    """What a run's accuracies were measured on, and with what."""

    scored_on: str
    scored: int
    """The number of images."""
    backbone: str
    names: bool
    """Whether the class names were used as knowledge."""


def scoring_of(run: dict[str, Any]) -> Scoring:
    """From the run's journal, which says what really happened."""
    last = {event["event"]: event for event in run["journal"]}
    made, metrics, settings = last["init"], last["evaluate"]["metrics"], last["train"]["settings"]
    places = {part["role"]: (part["source"], part["split"]) for part in made["parts"]}
    scored_on = (
        "held-out share of the source" if places.get("test") == places["pool"] else metrics["scored_on"]
    )
    backbone = f"{settings['backbone']} at {settings['image_size']} px"
    if made["side"] is None:
        backbone = "ready-made features"
    elif settings["weights"] != PRETRAINED:
        backbone += f" (weights: {Path(settings['weights']).name})"
    return Scoring(scored_on, metrics["scored"], backbone, last["train"].get("names", False))


def file_part(name: str) -> str:
    """A method's or strategy's name, safe in a file name on any system and free of the separators."""
    return quote(name, safe="").replace("_", "%5F")


def run_file(folder: Path, arm: Arm, seed: int, suffix: str = "json") -> Path:
    """`read_runs` gets the arm and the seed back from this name."""
    name = f"{arm.family}_{file_part(arm.strategy)}_seed{seed}"
    if len(name) > MAX_RUN_NAME:
        raise UsageError(f"'{arm.method}, {arm.strategy}' is too long for a file's name. Shorten the value.")
    return folder / "runs" / f"{name}.{suffix}"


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
            ssl, fa, variant, strategy, seed = map(unquote, name.groups(""))
            files[Arm(ssl, bool(fa), strategy, variant), int(seed)] = file

    def order(key: tuple[Arm, int]) -> tuple[object, ...]:
        arm = key[0]
        return arm.ssl != BASELINE.ssl, arm.ssl, arm.fa, arm.variant, arm != arm.with_random, key

    return {key: read_run(files[key]) for key in sorted(files, key=order)}
