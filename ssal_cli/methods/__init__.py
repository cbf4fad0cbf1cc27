"""The semi-supervised methods by name. Reading the table does not import torch."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING

from ssal_cli.errors import unknown

if TYPE_CHECKING:
    from ssal_cli.methods.base import Method

METHODS = {
    "supervised": "ssal_cli.methods.supervised:Supervised",
    "fixmatch": "ssal_cli.methods.fixmatch:FixMatch",
    "freematch": "ssal_cli.methods.freematch:FreeMatch",
}
DEFAULT = "freematch"


def load_method(name: str) -> "type[Method]":
    if name not in METHODS:
        raise unknown("method", name, METHODS)
    return resolve_name(METHODS[name])
