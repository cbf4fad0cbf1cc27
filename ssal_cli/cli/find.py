"""`find`."""

from typing import Annotated

from typer import Argument, Context, Option

from ssal_cli.cli import options
from ssal_cli.cli.output import show, table


def find(
    context: Context,
    words: Annotated[
        list[str] | None,
        Argument(metavar="[TEXT]", help="What the images show. After --like, further examples."),
    ] = None,
    like: Annotated[
        list[str] | None,
        Option(metavar="PATH_OR_ID", help="An example: the id or path of a pool image, or any image file."),
    ] = None,
    count: Annotated[int, Option(metavar="N", help="How many images to list.")] = 20,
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
    """List the pool images that best match a text, or some examples.

    It needs no labels and changes nothing. The first search by text downloads a text-image encoder.
    """
    from ssal_cli.project.store import Project

    opened, overrides = Project(project), options.overrides(context, "training")

    from ssal_cli.commands.find import find

    text, examples = ("", [*like, *(words or [])]) if like else (" ".join(words or []), [])
    result = find(opened, text, examples, count, overrides)
    rows = zip(result["ids"], result["scores"], result["paths"], strict=True)
    show(result, as_json, *table([("id", "score", "path"), *rows]))
