"""Options that several commands take."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Context, Option

from ssal_cli import methods

if TYPE_CHECKING:
    from ssal_cli.config.overrides import Purpose

DEFAULT_PROJECT = Path("ssal-project")

ProjectFolder = Annotated[
    Path, Option("--project", envvar="SSAL_PROJECT", metavar="DIR", help="The project's folder.")
]
Json = Annotated[bool, Option("--json", help="Print the result as one JSON object.")]
Seed = Annotated[int | None, Option(metavar="S", help="The random seed. By default, the project's.")]
Preset = Annotated[
    str | None,
    Option(metavar="NAME", help="The recipe: auto (the default), fast or accurate. See `ssal list presets`."),
]
Backbone = Annotated[
    str | None,
    Option(metavar="NAME", help="A timm model, a hub repository, an ONNX file, wrn-28-2 or module:Name."),
]
Weights = Annotated[str | None, Option(metavar="FILE", help="The backbone's weights, instead of a download.")]
ImageSize = Annotated[int | None, Option(metavar="PX", help="The side of the backbone's input, in pixels.")]
Device = Annotated[
    str | None, Option(metavar="D", help="cpu, cuda, cuda:N or mps. By default, the GPU if there is one.")
]
ConfigFile = Annotated[
    Path | None,
    Option("--config", metavar="FILE", help="Settings as TOML or JSON, or a round's record.json."),
]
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
Budget = Annotated[int, Option(metavar="N", help="How many images to pick.")]
Strategy = Annotated[
    str | None,
    Option(metavar="NAME", help="How to pick the images, by default auto. See `ssal list strategies`."),
]
Names = Annotated[
    bool | None,
    Option("--names/--no-names", help="Use the class names as knowledge. The project remembers it."),
]

SETTING_OPTIONS = (
    "ssl",
    "preset",
    "backbone",
    "weights",
    "image_size",
    "tune",
    "steps",
    "seed",
    "device",
    "names",
)


def overrides(context: Context, purpose: "Purpose") -> dict[str, Any]:
    """The settings that a command was given, by whichever of the options above it has."""
    from ssal_cli.config.overrides import gather

    given = context.params
    typed = {name: given.get(name) for name in SETTING_OPTIONS}
    typed |= {"fa": given.get("fa") or None, "method.da": given.get("da")}
    if purpose != "training":
        typed["strategy"] = given.get("strategy")
    return gather(given["config"] and Path(given["config"]), given["assignments"] or [], typed, purpose)
