"""The `ssal` program. A command imports what it needs when it runs, so that light ones never load torch."""

import atexit
import gc
import io
import json
import signal
import sys
from collections.abc import Sequence

import typer

from ssal_cli.cli import (
    clean,
    evaluate,
    experiments,
    fetch,
    find,
    goal,
    label,
    photos,
    project,
    results,
    select,
    train,
)
from ssal_cli.cli.output import show_error
from ssal_cli.cli.torchrun import refuse_unless_train
from ssal_cli.common.errors import explain
from ssal_cli.compute.host import keep_freed_memory

CTRL_C = 128 + signal.SIGINT

app = typer.Typer(
    help="Get the most accurate image classifier out of the fewest labels.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    *(project.init, train.train, select.select, label.label, evaluate.evaluate, project.status),
    *(photos.add, photos.classes, photos.send, photos.review, results.predict, results.export),
    *(experiments.run, experiments.compare, experiments.report, fetch.fetch),
    *(find.find, goal.goal, clean.clean),
):
    # typer would cut the summary short in the list of commands.
    app.command(short_help=str(command.__doc__).partition("\n")[0])(command)
app.command("list")(project.list_names)


def _own_the_process() -> None:
    keep_freed_memory()
    if isinstance(
        sys.stdout, io.TextIOWrapper
    ):  # A Windows pipe's code page may lack a class name's letters.
        sys.stdout.reconfigure(errors="backslashreplace")
    # Searching torch's objects for cycles, while it is imported and again at the exit, is a third of a
    # short command's time.
    gc.set_threshold(10_000)
    atexit.register(gc.freeze)


def main(arguments: Sequence[str] | None = None) -> None:
    if arguments is None:
        arguments = sys.argv[1:]
        _own_the_process()
    as_json = "--json" in arguments
    try:
        refuse_unless_train(arguments)
        app(args=arguments, prog_name="ssal")
    except Exception as error:
        if not (known := explain(error)):
            raise
        show_error(str(known), as_json)
        sys.exit(known.exit_status)
    except (KeyboardInterrupt, SystemExit) as ending:
        # typer turns Ctrl-C into a silent exit, and reports a wrong call on standard error alone.
        if isinstance(ending, KeyboardInterrupt) or ending.code == CTRL_C:
            show_error("Stopped by Ctrl-C. `ssal status` shows where the project stands.", as_json)
            sys.exit(CTRL_C)
        if as_json and (describe := getattr(ending.__context__, "format_message", None)):
            print(json.dumps({"error": describe()}))
        raise
