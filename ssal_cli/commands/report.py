"""One page about a project or a comparison. It only reads, so it may run beside training."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypedDict

from ssal_cli.commands.status import status
from ssal_cli.common.errors import SsalError, UsageError
from ssal_cli.common.files import write_file
from ssal_cli.common.progress import warn
from ssal_cli.project.metrics import Metrics
from ssal_cli.project.store import Project
from ssal_cli.reporting.comparison_page import comparison_page
from ssal_cli.reporting.findings import Facts
from ssal_cli.reporting.page import MAP_POINTS
from ssal_cli.reporting.project_page import Exhibits, project_page
from ssal_cli.reporting.runs import PROTOCOL, read_protocol, read_runs
from ssal_cli.workspace.audits import audited_of, can_score, lacks_scores, unanswered, unaudited
from ssal_cli.workspace.exhibits import (
    curves_of,
    galleries_of,
    mistakes_of,
    sample_of,
    selections,
    sureness_of,
)

OWN_PAGE = re.compile(rb"<title>[^<]*ssal[^<]*</title>")
BATCHES, PICKS = 4, 60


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
    state, model, gaps = project.state, project.state.model, list[str]()

    @contextmanager
    def or_else(lack: str) -> Iterator[None]:
        try:
            yield
        except SsalError as error:
            gaps.append(f"{lack}: {error}")
            warn(gaps[-1])

    lacking = [each for each in state.models.values() if can_score(state) and lacks_scores(state, each)]
    if lacking:
        from ssal_cli.workspace.scoring import Scoring

        with or_else("No model could be scored"):
            scoring = Scoring(project, audited_of(project), device)
            for each in lacking:
                with or_else(f"Round {each.round} could not be scored"):
                    each.metrics = scoring.measure(each)

    metrics, batches, sureness = (model and model.metrics) or Metrics(), selections(state)[:BATCHES], {}
    shown = Exhibits(galleries_of(project, batches, PICKS), mistakes_of(project, metrics))
    with or_else("There is no map"):
        if model:
            sureness, shown.curves = sureness_of(project, model), curves_of(project)
        shown.sample = sample_of(project, model, next(iter(batches), None), MAP_POINTS)
    facts = Facts(
        status=status(project),
        has_images=state.has_images,
        labeled=model.training.labeled if model else None,
        metrics=metrics,
        sureness=sureness,
        unanswered=unanswered(state),
        unaudited=unaudited(project),
    )
    return project_page(state, facts, shown, gaps)


def _require_replaceable(out: Path) -> None:
    if out.is_dir():
        raise UsageError(f"{out} is a folder. Name an HTML file.")
    if out.exists() and not (out.is_file() and _is_report_or_empty(out)):
        raise UsageError(f"{out} exists and is not a page that `ssal report` wrote. Choose another --out.")


def _is_report_or_empty(path: Path) -> bool:
    with path.open("rb") as file:
        start = file.read(4096)
    return not start or bool(OWN_PAGE.search(start))
