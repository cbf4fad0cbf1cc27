"""The one way from a user's overrides to checked settings."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple

from ssal_cli import methods, strategies
from ssal_cli.common.errors import UsageError, unknown
from ssal_cli.common.settings import checked, flatten, validate
from ssal_cli.compute.devices import pick_embedding_device
from ssal_cli.config import presets
from ssal_cli.config.affordable import QUICKEST, affordable
from ssal_cli.config.overrides import ENCODER_SETTINGS, SHARED_SETTINGS, STRATEGY, Overrides
from ssal_cli.encoders import open_encoder
from ssal_cli.encoders.spec import FULL_SIZE, PRETRAINED, RANDOM, WIDE_RESNET, EncoderSpec
from ssal_cli.project.change import SettingValues
from ssal_cli.project.state import State
from ssal_cli.strategies.base import Strategy
from ssal_cli.training.config import TrainConfig, settings_for

ALWAYS_REMEMBERED = ("augment.color", "augment.flip", "names")
"""They are about the images and the classes, and so hold whatever the encoder."""
LOOP_TABLES = ("steps", "head", "method", "network", "features")
"""Whoever sets one of these asks for the training loop, since the closed-form learner has no use for them."""


@dataclass(frozen=True)
class Context:
    """What a project brings to its settings."""

    seed: int = 0
    remembered: SettingValues = field(default_factory=dict)
    images: int | None = None
    """How many there are to embed, if that is known."""
    side: int | None = 224
    """The longest among them. None for ready-made features."""

    @classmethod
    def of(cls, state: State) -> "Context":
        return cls(state.seed, state.remembered, state.count("pool") + state.waiting, state.side)


NO_PROJECT = Context()


def resolve(overrides: Overrides, context: Context = NO_PROJECT) -> TrainConfig:
    """Later wins: the preset, the method's values for it, what the project remembers, the overrides."""
    given = _with_remembered(overrides, context)
    preset, name = given.setdefault("preset", presets.DEFAULT), given.setdefault("ssl", methods.DEFAULT)
    if preset not in presets.PRESETS:
        raise unknown("preset", preset, presets.PRESETS)
    method = methods.load_method(name)
    if "da" not in method.Config.model_fields and given.pop("method.da", False):
        raise UsageError(f"{name} has no pseudo-labels to which --da could be applied.")

    values = {"seed": context.seed, **flatten(presets.PRESETS[preset])}
    if context.side is None:
        values["tune"] = "head"
    elif preset == "auto":
        values |= _chosen_encoder(given, context)
    if "backbone" in given and context.side is not None:
        values |= _own_size(given, values)
    recipe = presets.METHOD_VALUES_OF.get(preset, preset)
    if WIDE_RESNET.fullmatch((values | given)["backbone"]) and context.side is not None:
        values["image_size"] = presets.FROM_SCRATCH["image_size"]
        if given.get("weights", PRETRAINED) in (PRETRAINED, RANDOM) and given.get("tune", "full") == "full":
            values |= flatten(presets.FROM_SCRATCH)
            given.pop("weights", None)
            recipe = "classic"
    values |= method.presets.get(recipe, {})

    tune = (values | given)["tune"]
    if tune != "full":
        values["network.head"] = "cosine"
    can_be_closed = name == methods.DEFAULT and tune == "head" and not given.get("fa")
    asks_for_loop = any(key.partition(".")[0] in LOOP_TABLES for key in given)
    given["closed_form"] = can_be_closed and given.get("closed_form", not asks_for_loop)
    if "steps" in given:
        given[f"{tune}.steps"] = given.pop("steps")
    return _consistent(settings_for(method, values | given), context)


def to_remember(config: TrainConfig, overrides: Overrides, context: Context) -> SettingValues:
    """What the preset chose is not pinned, so that another backbone or a larger pool brings its own."""
    pinned = {"preset", *_with_remembered(overrides, context)}
    return {key: attrgetter(key)(config) for key in (*ENCODER_SETTINGS, *ALWAYS_REMEMBERED) if key in pinned}


class Selection(NamedTuple):
    name: str
    strategy: Strategy
    shared: dict[str, Any]
    """The overrides that are for `resolve`."""


def resolve_selection(overrides: Overrides) -> Selection:
    """A strategy's own settings may come with or without their prefix."""
    name = checked(str, strategy=overrides.get(STRATEGY, strategies.DEFAULT))
    kind = strategies.load_strategy(name)
    shared = {key: value for key, value in overrides.items() if key in SHARED_SETTINGS}
    own = {
        key.removeprefix(f"{STRATEGY}."): value
        for key, value in overrides.items()
        if key not in (*shared, STRATEGY)
    }
    return Selection(name, kind(validate(kind.Config, own)), shared)


def _with_remembered(overrides: Overrides, context: Context) -> dict[str, Any]:
    """A change to one of the encoder's settings drops those that were remembered after it."""
    given, remembered = _typed(overrides), context.remembered
    kept = {key: remembered[key] for key in ALWAYS_REMEMBERED if key in remembered}
    before = {**flatten(presets.PRESETS.get(str(remembered.get("preset")), {})), **remembered}
    for key in ENCODER_SETTINGS:
        if key in given and given[key] != before.get(key) and key != "weights":
            break
        if key in remembered:
            kept[key] = remembered[key]
    return kept | given


def _typed(overrides: Overrides) -> dict[str, Any]:
    """`--set` gives text. Whatever the resolver looks at is converted first, so that it means the same."""
    given = dict(overrides)
    types: Mapping[str, Any] = {name: each.annotation for name, each in TrainConfig.model_fields.items()}
    for key in given.keys() & {*SHARED_SETTINGS, "ssl", "fa", "tune", "closed_form"}:
        given[key] = checked(types[key], **{key: given[key]})
    if "method.da" in given:
        given["method.da"] = checked(bool, **{"method.da": given["method.da"]})
    if given.get("weights", PRETRAINED) not in (PRETRAINED, RANDOM):
        given["weights"] = str(Path(given["weights"]).expanduser().absolute())
    path = Path(given.get("backbone", "")).expanduser()
    if path.is_file() or ("/" in given.get("backbone", "") and path.is_dir()):
        given["backbone"] = str(path.absolute())
    return given


def _chosen_encoder(given: Overrides, context: Context) -> dict[str, Any]:
    """What the `auto` preset leaves open. Tuning on a CPU is slow enough with the smallest encoder."""
    kind = pick_embedding_device(given.get("device", "auto")).type
    if "backbone" in given or "weights" in given:
        return {"image_size": 224 if kind == "cuda" else QUICKEST.image_size}
    if (
        context.images is None
        or context.side is None
        or (kind != "cuda" and given.get("tune", "head") != "head")
    ):
        return {}
    choice = affordable(context.images, context.side, kind, given.get("image_size"))
    return {"backbone": choice.backbone, "image_size": choice.image_size}


def _own_size(given: Overrides, values: Mapping[str, Any]) -> dict[str, Any]:
    """A named backbone's image size, unless the user or a preset that suits any size has set one."""
    weights = given.get("weights", values.get("weights", PRETRAINED))
    encoder = open_encoder(EncoderSpec(name=given["backbone"], size=FULL_SIZE, weights=weights))
    if not encoder.trainable and given.get("tune", values["tune"]) != "head":
        raise UsageError(f"{given['backbone']} cannot be tuned. Use --tune head.")
    if "image_size" in given or (encoder.takes_any_size and given["preset"] != "auto"):
        return {}
    return {"image_size": size} if (size := encoder.native_size) else {}


def _consistent(config: TrainConfig, context: Context) -> TrainConfig:
    if context.side is None and config.tune != "head":
        raise UsageError("This project has ready-made features and no images, so only --tune head works.")
    if context.side is None and config.names:
        raise UsageError("--names compares images with the class names, and this project has no images.")
    if config.tune != "full" and config.network.head == "linear":
        raise UsageError(
            "A linear head needs --tune full: the other modes start a cosine head at the class means."
        )
    return config
