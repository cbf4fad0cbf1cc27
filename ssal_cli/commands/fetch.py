"""Downloading ahead of time, for machines without a connection."""

from collections.abc import Mapping
from typing import Any

from ssal_cli.common.errors import UsageError, unknown
from ssal_cli.sources.locate import DATASETS, is_named, open_source


def fetch(source: str | None, overrides: Mapping[str, Any]) -> dict[str, Any]:
    """Both are opened as `init` and `train` open them, so what is fetched is known to be usable."""
    if not (source or overrides):
        raise UsageError(
            "Name a data set, --preset or --backbone, as in `ssal fetch cifar100 --preset fast`."
        )
    if source and not is_named(source):
        raise unknown("data set", source, DATASETS)
    result: dict[str, Any] = {"source": source, "images": None, "backbone": None}
    if overrides:
        from ssal_cli.config.resolve import resolve
        from ssal_cli.encoders.spec import PRETRAINED

        encoder = resolve({**overrides, "device": "cpu"}).encoder
        if encoder.spec.weights == PRETRAINED:
            encoder.fetch()
            result["backbone"] = encoder.spec.name
    if source:
        opened = open_source(source, labeled=True)
        result["images"] = len(opened.pool.names) + (len(opened.test.names) if opened.test else 0)
    return result
