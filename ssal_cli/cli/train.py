"""`train`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from typer import Context, Option

from ssal_cli.cli import options
from ssal_cli.cli.output import show
from ssal_cli.cli.torchrun import together


def train(
    context: Context,
    ssl: options.Method = None,
    fa: options.Realign = False,
    da: options.Align = None,
    names: options.Names = None,
    preset: options.Preset = None,
    backbone: options.Backbone = None,
    weights: options.Weights = None,
    image_size: options.ImageSize = None,
    tune: options.Tune = None,
    steps: options.Steps = None,
    seed: options.Seed = None,
    device: options.Device = None,
    config: options.ConfigFile = None,
    assignments: options.Assignments = None,
    tensorboard: Annotated[
        Path | None, Option(metavar="DIR", help="Also write the loss curves for TensorBoard.")
    ] = None,
    project: options.ProjectFolder = options.DEFAULT_PROJECT,
    as_json: options.Json = False,
) -> None:
    """Train on the labelled and the unlabelled images."""
    from ssal_cli.project.store import Project

    with together(as_json):
        opened, overrides = Project(project), options.overrides(context, "training")

        from ssal_cli.commands.train import train

        _show_result(train(opened, overrides, tensorboard), as_json)


def _show_result(result: Mapping[str, Any], as_json: bool) -> None:
    taught = f"{result['labeled']:,} labels" + (" and the class names" if result["names"] else "")
    work = f"{result['steps']:,} steps" if result["steps"] else "closed form"
    lines = ["Trained round {round} with {ssl} on {0}: {1}, {seconds:.0f} s.".format(taught, work, **result)]
    if result["unlabeled_used"] is not None:
        lines.append(f"At the end it used {result['unlabeled_used']:.0%} of the unlabelled images.")
    if result["variant"]:
        lines.append(f"On cached features this method is a variant: {result['variant']}")
    show(result, as_json, *lines)
