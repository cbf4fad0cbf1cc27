"""From a preset and the user's overrides to checked settings."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ssal_cli import methods
from ssal_cli.common.errors import UsageError, unknown
from ssal_cli.common.settings import flatten
from ssal_cli.compute.devices import pick_device
from ssal_cli.config.presets import FROM_SCRATCH, PRESETS
from ssal_cli.encoders import wide_resnet
from ssal_cli.encoders.spec import PRETRAINED, RANDOM
from ssal_cli.training.config import TrainConfig, settings_for


def resolve(overrides: Mapping[str, Any]) -> TrainConfig:
    """Later wins: the preset, the method's values for that preset, the overrides (dotted keys).

    `steps` stands for the steps of the stage that `tune` names.
    """
    given = dict(overrides)
    on_cuda = pick_device(str(given.get("device", "auto"))).type == "cuda"
    preset = str(given.setdefault("preset", "accurate" if on_cuda else "fast"))
    if preset not in PRESETS:
        raise unknown("preset", preset, PRESETS)
    name = str(given.setdefault("ssl", methods.DEFAULT))
    method = methods.load_method(name)
    if "da" not in method.Config.model_fields and given.pop("method.da", False):
        raise UsageError(f"{name} has no pseudo-labels to which --da could be applied.")

    values = {"seed": 0, **flatten(PRESETS[preset])}
    recipe = "fast" if preset == "accurate" else preset
    weights = str(given.get("weights", PRETRAINED))
    if weights not in (PRETRAINED, RANDOM):
        given["weights"] = str(Path(weights).expanduser().absolute())
    if wide_resnet.NAME.fullmatch(str((values | given)["backbone"])):
        values["image_size"] = FROM_SCRATCH["image_size"]
        if weights in (PRETRAINED, RANDOM) and given.get("tune", "full") == "full":
            values |= flatten(FROM_SCRATCH)
            given.pop("weights", None)
            recipe = "classic"
    values |= method.presets.get(recipe, {})
    tune = (values | given)["tune"]
    if tune != "full":
        values["network.head"] = "cosine"
    if "steps" in given:
        given[f"{tune if tune in ('lora', 'full') else 'head'}.steps"] = given.pop("steps")

    config = settings_for(method, values | given)
    if config.tune != "full" and config.network.head == "linear":
        raise UsageError(
            "A linear head needs --tune full: the other modes start a cosine head at the class means."
        )
    return config
