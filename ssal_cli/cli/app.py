"""The `ssal` program. A command imports what it needs when it runs, so that light ones never load torch."""

import json
import sys
from collections.abc import Sequence
from typing import NoReturn

import typer

from ssal_cli.cli import evaluate, experiments, label, photos, project, results, select, train
from ssal_cli.errors import SsalError

app = typer.Typer(
    help="Get the most accurate image classifier out of the fewest labels.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (
    *(project.init, train.train, select.select, label.label, evaluate.evaluate, project.status),
    *(photos.add, photos.classes, photos.send, photos.review, results.predict, results.export),
    *(experiments.run, experiments.compare),
):
    app.command()(command)
app.command("list")(project.list_names)

OUT_OF_MEMORY = (
    "Out of memory. Lower --image-size, or the batch with --set lora.labeled_batch=N (or full.labeled_batch, "
    "or .unlabeled_ratio), or start a project with a smaller --pool-size."
)


def main(arguments: Sequence[str] | None = None) -> None:
    arguments = sys.argv[1:] if arguments is None else arguments

    def fail(message: str, status: int) -> NoReturn:
        print(f"Error: {message}", file=sys.stderr)
        if "--json" in arguments:
            print(json.dumps({"error": message}))
        sys.exit(status)

    try:
        app(args=arguments, prog_name="ssal")
    except SsalError as error:
        fail(str(error), error.exit_status)
    except OSError as error:
        fail(f"{error.strerror or error}{f': {error.filename}' if error.filename else ''}.", 1)
    except (MemoryError, RuntimeError) as error:
        # By name, because torch's class cannot be had without importing torch.
        if "MemoryError" not in type(error).__name__ and "can't allocate memory" not in str(error):
            raise
        fail(OUT_OF_MEMORY, 1)
