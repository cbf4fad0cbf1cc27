"""Bringing a project up to date with a folder."""

from pathlib import Path

from ssal_cli.commands.init import Initialised, initialised
from ssal_cli.ingest.update import update
from ssal_cli.project.store import Project


class Added(Initialised):
    added: int
    moved: int
    set_aside: int
    restored: int


def add(project: Project, path: Path) -> Added:
    """Take in new files, follow moved ones, and set missing or changed ones aside. No id ever changes."""
    changes = update(project, path)
    return Added(
        **initialised(project),
        added=changes.added,
        moved=changes.moved,
        set_aside=changes.set_aside,
        restored=changes.restored,
    )
