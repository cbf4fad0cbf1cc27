"""`select`."""

from typing import Annotated

from typer import Context, Option

from ssal_cli.cli import options
from ssal_cli.cli.output import show


def select(
    context: Context,
    budget: options.Budget,
    strategy: options.Strategy = None,
    wanted: Annotated[
        str | None, Option("--class", metavar="NAME", help="Look for more images of this class.")
    ] = None,
    names: options.Names = None,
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
    """Pick the images most worth labelling.

    They become the pending batch, which is also written as a CSV file. Before the first `ssal train`, they
    are picked by the backbone's features.
    """
    from ssal_cli.project.store import Project

    opened, overrides = Project(project), options.overrides(context, "selection")

    from ssal_cli.commands.select import select

    result = select(opened, budget, overrides, replace, wanted)
    show(
        result,
        as_json,
        f"Picked {len(result['ids']):,} images "
        + "with {strategy} in {seconds:.1f} s: {batch}".format(**result),
    )
