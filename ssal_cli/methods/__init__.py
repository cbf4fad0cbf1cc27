"""The semi-supervised methods by name. Reading the table does not import torch."""

from typing import TYPE_CHECKING

from ssal_cli.common.errors import UsageError
from ssal_cli.common.plugins import Registry

if TYPE_CHECKING:
    from ssal_cli.methods.base import Method

METHODS = {
    "auto": "ssal_cli.methods.auto:Auto",
    "supervised": "ssal_cli.methods.supervised:Supervised",
    "fixmatch": "ssal_cli.methods.fixmatch:FixMatch",
    "freematch": "ssal_cli.methods.freematch:FreeMatch",
    "shrinkmatch": "ssal_cli.methods.shrinkmatch:ShrinkMatch",
    "debiaspl": "ssal_cli.methods.debiaspl:DebiasPL",
    "dst": "ssal_cli.methods.dst:DST",
    "conmatch": "ssal_cli.methods.conmatch:ConMatch",
    "pseudolabel": "ssal_cli.methods.pseudolabel:PseudoLabel",
    "ups": "ssal_cli.methods.ups:UPS",
    "curriculum": "ssal_cli.methods.curriculum:Curriculum",
    "pimodel": "ssal_cli.methods.pimodel:PiModel",
    "temporal-ensembling": "ssal_cli.methods.temporal_ensembling:TemporalEnsembling",
    "meanteacher": "ssal_cli.methods.meanteacher:MeanTeacher",
    "vat": "ssal_cli.methods.vat:VAT",
    "uda": "ssal_cli.methods.uda:UDA",
    "mixmatch": "ssal_cli.methods.mixmatch:MixMatch",
    "remixmatch": "ssal_cli.methods.remixmatch:ReMixMatch",
    "noisystudent": "ssal_cli.methods.noisystudent:NoisyStudent",
    "labelprop": "ssal_cli.methods.labelprop:LabelPropagation",
    "flexmatch": "ssal_cli.methods.flexmatch:FlexMatch",
    "softmatch": "ssal_cli.methods.softmatch:SoftMatch",
    "adamatch": "ssal_cli.methods.adamatch:AdaMatch",
    "comatch": "ssal_cli.methods.comatch:CoMatch",
    "simmatch": "ssal_cli.methods.simmatch:SimMatch",
}
DEFAULT = "auto"
REGISTRY = Registry("method", "ssal.methods", METHODS)


def load_method(name: str) -> "type[Method]":
    """By one of those names, a name from an installed package, or `module:Name`."""
    from ssal_cli.methods.base import Method

    found = REGISTRY.load(name)
    if not (isinstance(found, type) and issubclass(found, Method)):
        raise UsageError(f"{name} is no method: it must be a subclass of ssal_cli.extend.Method.")
    return found
