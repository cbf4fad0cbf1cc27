"""The labelling page's web server. It listens on loopback only, and answers only to its own token."""

import getpass
import logging
import os
import secrets
import shlex
import signal
import socket
import sys
import threading
import webbrowser
from contextlib import suppress
from typing import Annotated, Any, Literal

from flask import Flask, Response, abort, render_template, request
from pydantic import Field, ValidationError
from waitress import create_server
from werkzeug.exceptions import HTTPException

from ssal_cli.common.errors import SsalError, UsageError
from ssal_cli.common.progress import note
from ssal_cli.project.store import Project
from ssal_cli.sources.decode import UnreadableImage
from ssal_cli.sources.preview import LARGE, SMALL
from ssal_cli.web.desk import MAX_SHOWN, Conflict, Desk, Save, Strict
from ssal_cli.web.jobs import Jobs

HOST, PORT = "127.0.0.1", 8765
MAX_REQUEST_BYTES = 2 << 20
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
}


class Work(Strict):
    kind: Literal["next", "review", "stop"]
    budget: Annotated[int, Field(ge=1, le=MAX_SHOWN)] = 1


def make_app(desk: Desk, jobs: Jobs, token: str) -> Flask:
    app = Flask(__name__, static_folder="page", static_url_path="/page", template_folder="page")
    app.config["MAX_CONTENT_LENGTH"] = MAX_REQUEST_BYTES

    @app.before_request
    def guard() -> None:
        # Any port, since an ssh tunnel may change it.
        if request.host.partition(":")[0] not in (HOST, "localhost"):
            abort(403, f"This page answers only at {HOST} and localhost.")
        if request.headers.get("Origin", f"http://{request.host}") != f"http://{request.host}":
            abort(403, "This page takes no requests from other sites.")
        given = request.args.get("token", "").encode(errors="replace")
        if not secrets.compare_digest(given, token.encode()):
            abort(403, "Open the address that `ssal label` printed last, with its token.")

    @app.after_request
    def protect(response: Response) -> Response:
        response.headers.update(HEADERS)
        response.headers.setdefault("Cache-Control", "no-store")
        return response

    @app.get("/")
    def index() -> str:
        return render_template("index.html", token=token, max_batch=MAX_SHOWN)

    @app.get("/view")
    def view() -> dict[str, Any]:
        return desk.view() | {"job": jobs.status}

    @app.get("/image/<int:image>")
    def picture(image: int) -> Response:
        content = desk.picture(image, LARGE if "large" in request.args else SMALL)
        return Response(content, mimetype="image/jpeg", headers={"Cache-Control": "private, max-age=3600"})

    @app.post("/save")
    def save() -> dict[str, Any]:
        return desk.save(Save.model_validate_json(request.get_data()))

    @app.route("/job", methods=["GET", "POST"])
    def job() -> dict[str, Any]:
        if request.method == "POST":
            work = Work.model_validate_json(request.get_data())
            if work.kind == "stop":
                jobs.stop()
            else:
                jobs.start(desk.next_steps(work.budget) if work.kind == "next" else desk.review_steps())
        return jobs.status

    def refuse(error: Exception) -> tuple[dict[str, Any], int]:
        if isinstance(error, HTTPException):
            return {"error": error.description}, error.code or 500
        if isinstance(error, ValidationError):
            return {"error": f"The request is malformed: {error.errors()[0]['msg']}."}, 400
        status = 409 if isinstance(error, Conflict) else 400 if isinstance(error, UsageError) else 503
        return {"error": getattr(error, "strerror", None) or str(error)}, status

    for kind in (HTTPException, ValidationError, SsalError, UnreadableImage, OSError):
        app.register_error_handler(kind, refuse)
    return app


def serve(project: Project, port: int | None, browser: bool) -> None:
    """Until Ctrl-C or SIGTERM."""
    desk, jobs, token = Desk(project), Jobs(project.folder), secrets.token_urlsafe(24)
    listener = _listen(port)
    port = listener.getsockname()[1]
    # A grid asks for more images at once than there are threads, which is no cause for a warning.
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    app = make_app(desk, jobs, token)
    server = create_server(app, sockets=[listener], threads=8, max_request_body_size=MAX_REQUEST_BYTES)
    address = f"http://{HOST}:{port}/?token={token}"
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        note(f"Label at {address}")
        note(f"From another machine, first run: ssh -L {port}:{HOST}:{port} {shlex.quote(_login())}")
        note("Every answer is saved as you give it. Press Ctrl-C to stop.")
        # Without a display, webbrowser would start a text browser in this terminal.
        display = sys.platform != "linux" or os.environ.keys() & {"DISPLAY", "WAYLAND_DISPLAY"}
        if browser and display and sys.stderr.isatty():
            threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()
        server.run()
    jobs.stop()


def _listen(port: int | None) -> socket.socket:
    try:
        return socket.create_server((HOST, PORT if port is None else port))
    except OSError as error:
        if port is None:
            return _listen(0)
        raise UsageError(f"Cannot listen on port {port}: {error.strerror}. Choose another --port.") from None


def _login() -> str:
    with suppress(KeyError, OSError):
        return f"{getpass.getuser()}@{socket.gethostname()}"
    return socket.gethostname()
