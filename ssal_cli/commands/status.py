"""Where a project stands."""

from typing import Any

from ssal_cli.ingest.intake import duplicates
from ssal_cli.project.store import Project
from ssal_cli.workspace.goal import Progress, progress


class Status(Progress):
    project: str
    source: str
    simulation: bool
    round: int
    pool: int
    waiting: int
    """Files of the folder that have not been read yet."""
    labeled: int
    pending: int
    skipped: int
    audited: int
    gone: int
    test: int
    unreadable: int
    classes: list[str]
    model: str
    next: str


def status(project: Project) -> Status:
    state = project.state
    return {
        "project": str(project.folder),
        "source": state.source,
        "simulation": state.simulation,
        "round": state.round,
        "pool": state.count("pool"),
        "waiting": state.waiting,
        "labeled": len(state.labels),
        **progress(project),
        "pending": len(state.pending),
        "skipped": len(state.skipped),
        "audited": len(state.audit_labels),
        "gone": len(state.gone),
        "test": state.count("test") + len(state.held - state.gone.keys()),
        "unreadable": sum(len(part.unreadable) for part in state.parts),
        "classes": state.classes.names,
        "model": "current" if state.model_is_current else "older than the labels" if state.model else "none",
        "next": project.next_command(),
    }


def file_report(project: Project) -> dict[str, Any]:
    """The files that need a look."""
    state, ever = project.state, project.images_with_gone

    def by_path(reasons: dict[int, str]) -> dict[str, str]:
        return {ever.paths[ever.row_of(image)]: reason for image, reason in sorted(reasons.items())}

    return {
        "unreadable": {path: reason for part in state.parts for path, reason in part.unreadable.items()},
        "changed": by_path(project.images.faults()),
        "gone": by_path({image: f"was id {image}" for image in state.gone}),
        "skipped": by_path({image: f"id {image}" for image in state.skipped}),
        "duplicates": {
            copy: f"same as {first}"
            for first, *copies in duplicates(project.images.digests, project.images.paths)
            for copy in copies
        },
    }
