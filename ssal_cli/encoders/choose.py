"""Which back end a name belongs to. Each is imported only when it is chosen."""

import re
from pathlib import Path
from typing import Any

from ssal_cli.common.errors import UsageError
from ssal_cli.common.plugins import Registry
from ssal_cli.encoders import dinov2, siglip
from ssal_cli.encoders.base import Encoder
from ssal_cli.encoders.repository import Repository
from ssal_cli.encoders.spec import IN_MEMORY, WIDE_RESNET, EncoderSpec
from ssal_cli.encoders.timm_models import TimmEncoder

REGISTRY = Registry("backbone", "ssal.encoders", {})
TIMM_ON_THE_HUB = re.compile(r"timm/[a-z0-9_.]+")
"""open_clip's models under the same owner have capitals."""
TIMM_SOURCES = ("hf-hub:", "hf_hub:", "local-dir:")


def choose(spec: EncoderSpec) -> Encoder:
    name = spec.name
    if dinov2.release_of(name):
        return dinov2.Dinov2(spec)
    if name == siglip.NAME:
        return siglip.Siglip2(spec)
    if WIDE_RESNET.fullmatch(name):
        from ssal_cli.encoders.wide_resnet import WideResNetEncoder

        return WideResNetEncoder(spec)
    if name.startswith(TIMM_SOURCES) or TIMM_ON_THE_HUB.fullmatch(name):
        return TimmEncoder(spec)
    if name.lower().endswith(".onnx"):
        from ssal_cli.encoders.onnx_file import OnnxFile

        return OnnxFile(spec)
    if name.startswith(IN_MEMORY) or name in REGISTRY:
        from ssal_cli.encoders.own_code import open_own

        return open_own(spec, REGISTRY)
    if Path(name).is_file():
        raise UsageError(f"Name the architecture too: --backbone NAME --weights {name}")
    return _by_its_files(spec) if "/" in name or Path(name).is_absolute() else TimmEncoder(spec)


def backbone_name(chosen: Any) -> str:
    """The setting `backbone` for a name, a class, or a torch module."""
    if isinstance(chosen, str | type):
        return REGISTRY.name_of(chosen)
    from ssal_cli.encoders.own_code import name_for

    return name_for(chosen)


def _by_its_files(spec: EncoderSpec) -> Encoder:
    repository = Repository(spec.name)
    config = repository.config("config.json")
    if "architecture" in config:
        return TimmEncoder(spec)
    if "model_type" in config:
        from ssal_cli.encoders.transformers_models import TransformersEncoder

        return TransformersEncoder(spec)
    if repository.config("open_clip_config.json"):
        from ssal_cli.encoders.open_clip_models import OpenClipEncoder

        return OpenClipEncoder(spec)
    raise UsageError(
        f"{spec.name} holds no model of timm, transformers or open_clip: it has no config of one."
    )
