"""Downloading ahead of time, for machines without a connection."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, TypedDict

from ssal_cli.common.errors import UsageError, unknown
from ssal_cli.sources.locate import DATASETS, is_named, open_source

if TYPE_CHECKING:
    from ssal_cli.encoders.base import Encoder


class Fetched(TypedDict):
    source: str | None
    images: int | None
    backbone: str | None
    """The names of those whose weights are ready, joined by commas."""


def fetch(source: str | None, overrides: Mapping[str, Any], names: bool = False) -> Fetched:
    """All is opened as `init` and `train` open it, so what is fetched is known to be usable."""
    if not (source or overrides or names):
        raise UsageError(
            "Name a data set, --preset, --backbone or --names, as in `ssal fetch cifar100 --preset fast`."
        )
    if source and not is_named(source):
        raise unknown("data set", source, DATASETS)
    encoders = _pretrained_encoders(overrides, names) if overrides or names else []
    for encoder in encoders:
        encoder.fetch()
    images = None
    if source:
        opened = open_source(source, labeled=True)
        images = len(opened.pool.names) + (len(opened.test.names) if opened.test else 0)
    return Fetched(
        source=source, images=images, backbone=", ".join(each.spec.name for each in encoders) or None
    )


def _pretrained_encoders(overrides: Mapping[str, Any], names: bool) -> "list[Encoder]":
    """For the preset `auto`, all that it may choose on any pool and device."""
    from ssal_cli.config.affordable import BEST_FIRST
    from ssal_cli.config.resolve import resolve
    from ssal_cli.encoders.spec import PRETRAINED
    from ssal_cli.workspace.names import text_image_encoder

    choices = [overrides] if overrides else []
    if overrides.get("preset") == "auto" and "backbone" not in overrides:
        backbones = dict.fromkeys(choice.backbone for choice in BEST_FIRST)
        choices = [{"image_size": 224, **overrides, "backbone": backbone} for backbone in backbones]
    encoders = [resolve({**choice, "device": "cpu"}).encoder for choice in choices]
    if names:
        encoders.append(text_image_encoder())
    return [encoder for encoder in encoders if encoder.spec.weights == PRETRAINED]
