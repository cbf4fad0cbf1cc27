"""What a user gives: a file, `--set` and options, as one table of dotted keys."""

import json
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from ssal_cli.common.errors import UsageError
from ssal_cli.common.settings import flatten
from ssal_cli.sources.tables import read_text

Overrides = Mapping[str, Any]
Purpose = Literal["training", "selection", "both"]

STRATEGY = "strategy"
"""The key of the strategy's name, and the prefix of its settings."""
ENCODER_SETTINGS = ("preset", "backbone", "weights", "image_size", "fit_positions")
"""Each depends on those before it."""
SHARED_SETTINGS = (*ENCODER_SETTINGS, "device", "seed", "names")
"""Those of training that bear on selection too."""


def gather(
    file: Path | None, assignments: Sequence[str], options: Overrides, purpose: Purpose = "both"
) -> dict[str, Any]:
    """`--set` wins over the file, and an option that was typed wins over both."""
    values = read_config(file, purpose) if file else {}
    for assignment in assignments:
        key, equals, value = (part.strip() for part in assignment.partition("="))
        if not equals:
            raise UsageError(f"--set takes KEY=VALUE, not {assignment!r}.")
        values[key] = None if value.lower() in ("none", "null") else value
    return values | {key: value for key, value in options.items() if value is not None}


def read_config(file: Path, purpose: Purpose) -> dict[str, Any]:
    """A table of settings, or a round's record, of which only the events that serve `purpose` count."""
    try:
        content = (json.loads if file.suffix.lower() == ".json" else tomllib.loads)(read_text(file))
        values = _of_record(content, purpose) if isinstance(content, list) else flatten(content)
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise UsageError(
            f"{file} is neither a TOML or JSON table of settings, nor a round's record: {error}"
        ) from None
    if isinstance(content, list) and not values:
        raise UsageError(f"{file} records no {purpose.replace('both', 'training or selection')} to repeat.")
    return values


def _of_record(events: list[dict[str, Any]], purpose: Purpose) -> dict[str, Any]:
    last = {event["event"]: event for event in events}
    values: dict[str, Any] = {}
    if "select" in last and purpose != "training":
        selected = last["select"]
        values |= {**selected["remembered"], "seed": selected["seed"], STRATEGY: selected["strategy"]}
        values = {key: values[key] for key in (*SHARED_SETTINGS, STRATEGY) if key in values}
        values |= flatten(selected["settings"], f"{STRATEGY}.")
    if "train" in last and purpose != "selection":
        values |= flatten(last["train"]["settings"])
    return values


def split(overrides: Overrides) -> tuple[dict[str, Any], dict[str, Any]]:
    """Those of training and those of selection, for commands that do both."""
    own = {key: value for key, value in overrides.items() if key.partition(".")[0] == STRATEGY}
    training = {key: value for key, value in overrides.items() if key not in own}
    return training, own | {key: training[key] for key in SHARED_SETTINGS if key in training}
