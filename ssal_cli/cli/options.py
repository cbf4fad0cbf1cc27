"""Options that several commands take."""

from pathlib import Path
from typing import Annotated

from typer import Option

DEFAULT_PROJECT = Path("ssal-project")

ProjectFolder = Annotated[
    Path, Option("--project", envvar="SSAL_PROJECT", metavar="DIR", help="The project's folder.")
]
Json = Annotated[bool, Option("--json", help="Print one JSON object.")]
Seed = Annotated[
    int | None, Option(min=0, max=2**32 - 1, help="By default, the project's.", show_default=False)
]
Preset = Annotated[str | None, Option(help="fast (default on a CPU), accurate (on CUDA), usb or classic.")]
Backbone = Annotated[str | None, Option(help="A timm model, or wrn-28-2, wrn-28-8, wrn-37-2.")]
Weights = Annotated[str | None, Option(metavar="FILE", help="The backbone's weights, instead of a download.")]
ImageSize = Annotated[int | None, Option(metavar="PX", help="The side of the backbone's input.")]
Device = Annotated[str | None, Option(help="cpu, cuda or cuda:N. By default, CUDA where there is one.")]
ConfigFile = Annotated[Path | None, Option("--config", metavar="FILE", help="Settings, as TOML or JSON.")]
Assignments = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="One setting. Repeatable.")
]
