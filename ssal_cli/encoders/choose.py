"""Which back end a name belongs to."""

from pathlib import Path

from ssal_cli.common.errors import UsageError
from ssal_cli.encoders import dinov2, siglip, wide_resnet
from ssal_cli.encoders.base import Encoder
from ssal_cli.encoders.spec import EncoderSpec
from ssal_cli.encoders.timm_models import TimmEncoder


def choose(spec: EncoderSpec) -> Encoder:
    if dinov2.release_of(spec.name):
        return dinov2.Dinov2(spec)
    if spec.name == siglip.NAME:
        return siglip.Siglip2(spec)
    if wide_resnet.NAME.fullmatch(spec.name):
        return wide_resnet.WideResNetEncoder(spec)
    if Path(spec.name).is_file():
        raise UsageError(f"Name the architecture too: --backbone NAME --weights {spec.name}")
    return TimmEncoder(spec)
