"""The page's addresses. Apart from files and images, each takes JSON and gives JSON."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, get_type_hints

from flask import Flask, Response, abort, render_template, request, send_file, send_from_directory

from ssal_cli.common.errors import UsageError
from ssal_cli.sources.preview import preview
from ssal_cli.web import browse, edits, history, sheets, summary
from ssal_cli.web.background.supervisor import Activity, ResultKind
from ssal_cli.web.workbench import Request, Workbench

PAGE = Path(__file__).parent / "page"
SIDES = {"small": 200, "medium": 400, "large": 1600, "full": 16_384}
REPORT_POLICY = (
    "default-src 'none'; style-src 'unsafe-inline'; img-src data:; frame-ancestors 'none'; sandbox"
)


class Wanted(Request):
    kind: ResultKind


class Audit(Request):
    count: int


def audit(bench: Workbench, request: Audit) -> Activity:
    bench.background.ask("audit", request.count)
    return bench.background.activity()


def write_result(bench: Workbench, request: Wanted) -> Activity:
    bench.background.write_result(request.kind)
    return bench.background.activity()


def restart(bench: Workbench, request: Request) -> Activity:
    bench.background.start()
    return bench.background.activity()


CALLS: dict[str, Callable[[Workbench, Any], Any]] = {
    "sync": summary.sync,
    "sheet": sheets.next_sheet,
    "save": edits.save,
    "undo": edits.undo,
    "history": history.lines,
    "class": edits.edit_class,
    "find-classes": summary.find_classes,
    "preview-classes": summary.preview_classes,
    "names": edits.use_names,
    "goal": edits.set_goal,
    "audit": audit,
    "neighbours": browse.neighbours,
    "folders": browse.folders,
    "map": browse.map_points,
    "result": write_result,
    "restart": restart,
}
"""The type of each function's second parameter says what the body must be."""


def add_routes(app: Flask, bench: Workbench, token: str) -> None:
    bodies = {name: [*get_type_hints(function).values()][1] for name, function in CALLS.items()}

    @app.get("/")
    def index() -> str:
        # A tab keeps its unsaved answers under this name, and must never send them to another project.
        project = bench.project
        identity = f"{project.folder} {project.state.rounds[0][0].time}".encode(errors="replace")
        return render_template("index.html", token=token, project=hashlib.sha256(identity).hexdigest()[:16])

    @app.get("/page/<token>/<path:name>")
    def file(token: str, name: str) -> Response:
        # Not left to the system's table of types, which on Windows may call a script plain text.
        return send_from_directory(PAGE, name, mimetype="text/javascript" if name.endswith("js") else None)

    @app.post(f"/<any({', '.join(map(repr, CALLS))}):name>")
    def call(name: str) -> Any:
        return CALLS[name](bench, bodies[name].model_validate_json(request.get_data()))

    @app.post("/browse")
    def listed() -> Response:
        ids = browse.find(bench, browse.Query.model_validate_json(request.get_data()))
        return Response(ids.astype("<u4").tobytes(), mimetype="application/octet-stream")

    @app.get(f"/image/<int:image>/<any({', '.join(SIDES)}):size>")
    def picture(image: int, size: str) -> Response:
        with bench.reading() as state:
            images = bench.project.images
            if image not in images:
                raise UsageError(f"Image {image} is not in the project.")
        content = preview(images.read(images.row_of(image)), SIDES[size], state.white)
        return Response(content, mimetype="image/jpeg", headers={"Cache-Control": "private, max-age=3600"})

    @app.get("/result/<any(report, predictions, model):kind>")
    def result(kind: ResultKind) -> Response:
        written = bench.background.results.get(kind)
        if not (written and written["path"]):
            abort(404, "That has not been written yet.")
        response = send_file(written["path"], as_attachment=kind != "report")
        response.headers["Content-Security-Policy"] = REPORT_POLICY
        return response
