"""One page about a project or a comparison. It only reads, so it may run beside training."""

import re
from pathlib import Path
from typing import TypedDict

from ssal_cli.commands.status import status
from ssal_cli.common.errors import SsalError, UsageError
from ssal_cli.common.files import write_file
from ssal_cli.common.progress import warn
from ssal_cli.project.store import Project
from ssal_cli.reporting.page import comparison_page, project_page
from ssal_cli.reporting.runs import PROTOCOL, read_protocol, read_runs
from ssal_cli.workspace.audits import audited_of

OWN_PAGE = re.compile(rb"<title>[^<]*ssal[^<]*</title>")
BATCHES, PICKS = 8, 100


class Reported(TypedDict):
    out: str
    of: str


def report(folder: Path, out: Path, device: str = "auto") -> Reported:
    _require_replaceable(out)
    if (folder / PROTOCOL).is_file():
        if not (runs := read_runs(folder)):
            raise UsageError(f"{folder} has no finished run yet. Run `ssal compare` again.")
        kind, page = "comparison", comparison_page(folder, read_protocol(folder), runs)
    else:
        kind, page = "project", _about(Project(folder), device)
    # A file's name need not be valid Unicode.
    write_file(out, page.encode(errors="backslashreplace"))
    return {"out": str(out.absolute()), "of": kind}


def _about(project: Project, device: str) -> str:
    """Whatever cannot be had is left out, and the page says why."""
    from ssal_cli.workspace.exhibits import curves_of, galleries_of, sample_of
    from ssal_cli.workspace.scoring import Scoring

    state, gaps, sample, curves = project.state, [], None, {}
    for model in state.models.values():
        # Scores that an earlier release stored have no confusions or error terms.
        if (state.simulation or state.count("test") or state.audit_labels) and not (
            model.metrics and "confusions" in model.metrics
        ):
            try:
                model.metrics = Scoring(project, audited_of(project), device).measure(model) | (
                    model.metrics or {}
                )
            except SsalError as error:
                gaps.append(f"Round {model.round} could not be scored: {error}")
    try:
        curves, sample = curves_of(project), sample_of(project)
    except SsalError as error:
        gaps.append(f"There is no map: {error}")
    for gap in gaps:
        warn(gap)
    return project_page(state, status(project), galleries_of(project, BATCHES, PICKS), sample, curves, gaps)


def _require_replaceable(out: Path) -> None:
    if out.is_dir():
        raise UsageError(f"{out} is a folder. Name an HTML file.")
    if out.exists() and not (out.is_file() and _is_report_or_empty(out)):
        raise UsageError(f"{out} exists and is not a page that `ssal report` wrote. Choose another --out.")


def _is_report_or_empty(path: Path) -> bool:
    with path.open("rb") as file:
        start = file.read(4096)
    return not start or bool(OWN_PAGE.search(start))
