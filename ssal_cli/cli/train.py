"""`train`."""

from typing import Annotated

from typer import Option

from ssal_cli.cli import options
from ssal_cli.cli.output import show


def train(
    ssl: Annotated[str | None, Option(metavar="METHOD", help="See `ssal list methods`.")] = None,
    fa: Annotated[bool, Option("--fa", help="Add feature re-alignment.")] = False,
    da: Annotated[
        bool | None, Option("--da/--no-da", help="Distribution alignment.", show_default=False)
    ] = None,
    preset: options.Preset = None,
    backbone: options.Backbone = None,
    weights: options.Weights = None,
    image_size: options.ImageSize = None,
    tune: Annotated[str | None, Option(metavar="head|lora|full", help="Which weights learn.")] = None,
    steps: Annotated[int | None, Option(help="Steps of the last stage.")] = None,
    seed: options.Seed = None,
    device: options.Device = None,
    config: options.ConfigFile = None,
    assignments: options.Assignments = None,
    project: options.ProjectFolder = options.DEFAULT_PROJECT,
    as_json: options.Json = False,
) -> None:
    """Train on the labelled and the unlabelled images."""
    from ssal_cli.project.store import Project
    from ssal_cli.workflow.configure import gather

    typed = {"ssl": ssl, "fa": fa or None, "method.da": da, "tune": tune, "steps": steps, "seed": seed}
    typed |= {
        "preset": preset,
        "backbone": backbone,
        "weights": weights,
        "image_size": image_size,
        "device": device,
    }
    opened, overrides = Project(project), gather(config, assignments or [], typed)

    from ssal_cli.workflow.train import train

    result = train(opened, overrides)
    lines = [
        "Trained round {round} with {ssl} on {labeled:,} labels: {steps:,} steps, {seconds:.0f} s.".format(
            **result
        )
    ]
    if result["unlabeled_used"] is not None:
        lines.append(f"At the end it used {result['unlabeled_used']:.0%} of the unlabelled images.")
    if result["variant"]:
        lines.append(f"On cached features this method is a variant: {result['variant']}")
    show(result, as_json, *lines)
