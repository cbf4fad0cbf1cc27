"""`fetch`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ssal_cli.cli import options
from ssal_cli.cli.output import show


def fetch(
    source: Annotated[str | None, Argument(help="A data set's name, or hf:OWNER/NAME.")] = None,
    preset: Annotated[
        str | None, Option(help="Fetch this preset's backbone; for auto, all that it may choose.")
    ] = None,
    backbone: Annotated[str | None, Option(help="Fetch this backbone's weights.")] = None,
    image_size: options.ImageSize = None,
    names: Annotated[bool, Option("--names", help="Fetch the encoder that reads class names.")] = False,
    project: Annotated[Path | None, Option(hidden=True)] = None,
    as_json: options.Json = False,
) -> None:
    """Download a data set or a backbone's weights now, for machines without a connection."""
    from ssal_cli.commands.fetch import fetch

    wanted = {"preset": preset, "backbone": backbone, "image_size": image_size} if preset or backbone else {}
    result = fetch(source, {key: value for key, value in wanted.items() if value is not None}, names)
    lines = [f"{source} is ready: {result['images']:,} images."] if source else []
    if result["backbone"]:
        lines.append(f"The weights of {result['backbone']} are ready.")
    elif wanted:
        lines.append("That backbone is trained from scratch, and needs no download.")
    show(result, as_json, *lines)
