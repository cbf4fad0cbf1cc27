"""Bringing a project up to date with a folder."""

from pathlib import Path

from ssal_cli.commands.init import Initialised, initialised
from ssal_cli.ingest.update import Changes, update
from ssal_cli.project.store import Project


class Added(Initialised, Changes):
    pass


def add(project: Project, path: Path) -> Added:
    """Take in new files, follow moved ones, and set missing or changed ones aside. No id ever changes."""
    changes = update(project, path)
    return Added(**initialised(project), **changes)
