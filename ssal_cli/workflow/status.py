"""Where a project stands."""

from typing import Any

from ssal_cli.project.store import Project


def status(project: Project) -> dict[str, Any]:
    state = project.state
    return {
        "project": str(project.folder),
        "source": state.source,
        "simulation": state.simulation,
        "round": state.round,
        "pool": state.count("pool"),
        "labeled": len(state.labels),
        "pending": len(state.pending),
        "test": state.count("test"),
        "unreadable": sum(len(part.unreadable) for part in state.parts),
        "classes": state.classes,
        "model": "current" if state.model_is_current else "older than the labels" if state.model else "none",
        "next": project.next_command(),
    }
