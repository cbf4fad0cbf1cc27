"""docs/commands.md is generated from the help texts."""

import typer
from support import ROOT, python

from ssal_cli.cli.app import app

GENERATE = ("-m", "typer", "ssal_cli.cli.app", "utils", "docs", "--name", "ssal", "--output")


def test_the_reference_is_current(tmp_path):
    run = python(*GENERATE, tmp_path / "commands.md")
    assert run.returncode == 0, run.stderr
    current = (tmp_path / "commands.md").read_text() == (ROOT / "docs/commands.md").read_text()
    assert current, f"docs/commands.md is stale. Run: .venv/bin/python {' '.join(GENERATE)} docs/commands.md"


def test_every_command_and_option_has_help():
    commands = typer.main.get_command(app).commands
    bare = [
        f"{name} {each.name}"
        for name, command in commands.items()
        for each in (command, *command.params)
        if not (each.help or each.hidden)
    ]
    assert bare == []
