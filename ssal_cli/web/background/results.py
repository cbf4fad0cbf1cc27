"""The process that writes one of the results which the page offers, into the project's folder."""

import shutil
from pathlib import Path

from ssal_cli.commands.export import export_model
from ssal_cli.commands.predict import predict
from ssal_cli.commands.report import report
from ssal_cli.commands.sort import export_sorted
from ssal_cli.project.store import Project
from ssal_cli.web.background.supervisor import ResultKind
from ssal_cli.web.background.worker import Link


def write(link: Link, folder: Path, kind: ResultKind) -> None:
    """Sends the path of what it has written."""
    project = Project(folder)
    results = project.folder / "results"
    match kind:
        case "report":
            report(folder, out := results / "report.html")
        case "predictions":
            predict(project, None, out := results / "predictions.csv")
        case "folders":
            out = results / f"sorted-{project.state.events}"
            if not out.exists():
                export_sorted(project, out)
        case "model":
            export_model(project, results / "model")
            out = Path(shutil.make_archive(str(results / "model"), "zip", results / "model"))
    link.send(out)
