"""`select`."""

from typing import Annotated

from typer import Option

from ssal_cli.cli import options
from ssal_cli.cli.output import show
from ssal_cli.strategies import DEFAULT


def select(
    budget: Annotated[int, Option(min=1, help="How many images to pick.")],
    strategy: Annotated[str, Option(help="See `ssal list strategies`.")] = DEFAULT,
    replace: Annotated[bool, Option("--replace", help="Give up the rest of a batch that was begun.")] = False,
    seed: options.Seed = None,
    preset: options.Preset = None,
    backbone: options.Backbone = None,
    weights: options.Weights = None,
    image_size: options.ImageSize = None,
    device: options.Device = None,
    config: options.ConfigFile = None,
    assignments: options.Assignments = None,
    project: options.ProjectFolder = options.DEFAULT_PROJECT,
    as_json: options.Json = False,
) -> None:
    """Pick the images most worth labelling."""
    from ssal_cli.project.store import Project
    from ssal_cli.workflow.configure import gather

    typed = {
        "preset": preset,
        "backbone": backbone,
        "weights": weights,
        "image_size": image_size,
        "device": device,
    }
    opened, overrides = Project(project), gather(config, assignments or [], typed)

    from ssal_cli.workflow.select import select

    result = select(opened, budget, strategy, seed, overrides, replace)
    show(
        result,
        as_json,
        f"Picked {budget:,} images with {strategy} in {result['seconds']:.1f} s: {result['batch']}",
    )
