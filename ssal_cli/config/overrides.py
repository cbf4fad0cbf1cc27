"""The settings of a command: what the project remembers, a file, and the options."""

import json
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ssal_cli.common.errors import UsageError
from ssal_cli.common.settings import flatten
from ssal_cli.project.state import State
from ssal_cli.sources.tables import read_text

REMEMBERED = ("preset", "backbone", "weights", "image_size", "fit_positions")
"""Each depends on those before it, and is forgotten when one of them changes."""
ABOUT_THE_IMAGES = ("augment.color", "augment.flip")
"""Remembered whatever the backbone."""


def gather(file: Path | None, assignments: Sequence[str], options: Mapping[str, Any]) -> dict[str, Any]:
    """Dotted keys. `--set` wins over the file, and an option that was typed wins over both."""
    values: dict[str, Any] = {}
    if file:
        try:
            table = (json.loads if file.suffix.lower() == ".json" else tomllib.loads)(read_text(file))
            values = flatten(dict(table))
        except (TypeError, ValueError) as error:
            raise UsageError(f"{file} is not a TOML or JSON table of settings: {error}") from None
    for assignment in assignments:
        key, equals, value = (part.strip() for part in assignment.partition("="))
        if not equals:
            raise UsageError(f"--set takes KEY=VALUE, not {assignment!r}.")
        values[key] = None if value.lower() in ("none", "null") else value
    return values | {key: value for key, value in options.items() if value is not None}


def with_remembered(state: State, overrides: Mapping[str, Any]) -> dict[str, Any]:
    kept = {"seed": state.seed} | {
        key: state.remembered[key] for key in ABOUT_THE_IMAGES if key in state.remembered
    }
    for key in REMEMBERED:
        if key in overrides and overrides[key] != state.remembered.get(key) and key != "weights":
            break
        if key in state.remembered:
            kept[key] = state.remembered[key]
    return kept | dict(overrides)
