"""Options that several commands take."""

from pathlib import Path
from typing import Annotated, Any

from typer import Context, Option

from ssal_cli import methods

DEFAULT_PROJECT = Path("ssal-project")
MAX_SEED = 2**32 - 1

ProjectFolder = Annotated[
    Path, Option("--project", envvar="SSAL_PROJECT", metavar="DIR", help="The project's folder.")
]
Json = Annotated[bool, Option("--json", help="Print the result as one JSON object.")]
Seed = Annotated[
    int | None, Option(min=0, max=MAX_SEED, metavar="S", help="The random seed. By default, the project's.")
]
Preset = Annotated[
    str | None,
    Option(metavar="NAME", help="The recipe: fast (default on a CPU), accurate (on CUDA), usb or classic."),
]
Backbone = Annotated[
    str | None,
    Option(metavar="NAME", help="A timm model, or a wide ResNet such as wrn-28-2. By default, the preset's."),
]
Weights = Annotated[str | None, Option(metavar="FILE", help="The backbone's weights, instead of a download.")]
ImageSize = Annotated[int | None, Option(metavar="PX", help="The side of the backbone's input, in pixels.")]
Device = Annotated[
    str | None, Option(metavar="D", help="cpu, cuda or cuda:N. By default, CUDA where there is one.")
]
ConfigFile = Annotated[Path | None, Option("--config", metavar="FILE", help="Settings, as TOML or JSON.")]
Assignments = Annotated[
    list[str] | None,
    Option(
        "--set",
        metavar="KEY=VALUE",
        help="One setting, such as precision=float32. It wins over --config. Repeatable.",
    ),
]
Method = Annotated[
    str | None,
    Option(
        metavar="METHOD",
        help=f"The semi-supervised method, by default {methods.DEFAULT}. See `ssal list methods`.",
    ),
]
Realign = Annotated[bool, Option("--fa", help="Add feature re-alignment to the method.")]
Align = Annotated[
    bool | None,
    Option("--da/--no-da", help="Turn distribution alignment on or off. By default, the method decides."),
]
Tune = Annotated[
    str | None,
    Option(metavar="head|lora|full", help="Which weights learn: a head on frozen features, LoRA, or all."),
]
Steps = Annotated[int | None, Option(metavar="N", help="Steps of the stage that --tune names.")]
Budget = Annotated[int, Option(min=1, metavar="N", help="How many images to pick.")]
Strategy = Annotated[str, Option(metavar="NAME", help="How to pick the images. See `ssal list strategies`.")]

SETTING_OPTIONS = ("ssl", "preset", "backbone", "weights", "image_size", "tune", "steps", "seed", "device")


def overrides(context: Context) -> dict[str, Any]:
    """The settings that a command was given, by whichever of the options above it has."""
    from ssal_cli.config.overrides import gather

    given = context.params
    typed = {name: given.get(name) for name in SETTING_OPTIONS}
    typed |= {"fa": given.get("fa") or None, "method.da": given.get("da")}
    return gather(given["config"] and Path(given["config"]), given["assignments"] or [], typed)
