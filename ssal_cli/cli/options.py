"""Options that several commands take."""

from pathlib import Path
from typing import Annotated, Any

from typer import Context, Option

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
Method = Annotated[str | None, Option(metavar="METHOD", help="See `ssal list methods`.")]
Realign = Annotated[bool, Option("--fa", help="Add feature re-alignment.")]
Align = Annotated[bool | None, Option("--da/--no-da", help="Distribution alignment.", show_default=False)]
Tune = Annotated[str | None, Option(metavar="head|lora|full", help="Which weights learn.")]
Steps = Annotated[int | None, Option(help="Steps of the last stage.")]
Budget = Annotated[int, Option(min=1, help="How many images to pick.")]
Strategy = Annotated[str, Option(help="See `ssal list strategies`.")]

SETTING_OPTIONS = ("ssl", "preset", "backbone", "weights", "image_size", "tune", "steps", "seed", "device")


def overrides(context: Context) -> dict[str, Any]:
    """The settings that a command was given, by whichever of the options above it has."""
    from ssal_cli.workflow.configure import gather

    given = context.params
    typed = {name: given.get(name) for name in SETTING_OPTIONS}
    typed |= {"fa": given.get("fa") or None, "method.da": given.get("da")}
    return gather(given["config"] and Path(given["config"]), given["assignments"] or [], typed)
