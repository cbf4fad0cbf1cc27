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

from flask import Flask, Response, abort, request
from markupsafe import escape
from pydantic import ValidationError
from waitress import create_server
from werkzeug.exceptions import HTTPException

from ssal_cli.common.errors import SsalError, UsageError
from ssal_cli.common.progress import note
from ssal_cli.sources.decode import UnreadableImage
from ssal_cli.web.routes import PAGE, add_routes
from ssal_cli.web.workbench import Conflict, Workbench

HOST, PORT = "127.0.0.1", 8765
MAX_REQUEST_BYTES = 2 << 20
THREADS = 32
"""Enough that slow questions and images from several tabs leave one free for a save."""
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
}


def make_app(bench: Workbench, token: str) -> Flask:
    app = Flask(__name__, static_folder=None, template_folder=PAGE)
    app.config["MAX_CONTENT_LENGTH"] = MAX_REQUEST_BYTES

    @app.before_request
    def guard() -> None:
        # Any port, since an ssh tunnel may change it.
        if request.host.partition(":")[0] not in (HOST, "localhost"):
            abort(403, f"This page answers only at {HOST} and localhost.")
        if request.headers.get("Origin", f"http://{request.host}") != f"http://{request.host}":
            abort(403, "This page takes no requests from other sites.")
        # A script's imports keep its path and lose its query, so the page's files have the token in the path.
        given = (request.view_args or {}).get("token") or request.args.get("token", "")
        if not secrets.compare_digest(given.encode(errors="replace"), token.encode()):
            abort(403, "This address is out of date. Open the one that `ssal label` printed last.")

    @app.after_request
    def protect(response: Response) -> Response:
        for name, value in HEADERS.items():
            response.headers.setdefault(name, value)
        return response

    def refuse(error: Exception) -> tuple[dict[str, str] | str, int]:
        text, status = _explained(error)
        if request.method == "GET":  # A person may be reading it.
            return (
                f'<!doctype html><meta charset="utf-8"><title>ssal</title><h1>ssal</h1><p>{escape(text)}',
                status,
            )
        return {"error": text}, status

    add_routes(app, bench, token)
    for kind in (HTTPException, ValidationError, SsalError, UnreadableImage, OSError):
        app.register_error_handler(kind, refuse)
    return app


def _explained(error: Exception) -> tuple[str, int]:
    """A tab sends a request again after a 503, and gives it up after any other."""
    if isinstance(error, HTTPException):
        return str(error.description), error.code or 500
    if isinstance(error, ValidationError):
        return f"The request is malformed: {error.errors()[0]['msg']}.", 400
    status = 409 if isinstance(error, Conflict) else 400 if isinstance(error, UsageError) else 503
    return getattr(error, "strerror", None) or str(error), status


def serve(bench: Workbench, port: int | None, browser: bool) -> None:
    """Until Ctrl-C or SIGTERM."""
    token = secrets.token_urlsafe(24)
    listener = _listen(port)
    port = listener.getsockname()[1]
    # A grid asks for more images at once than there are threads, which is no cause for a warning.
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    app = make_app(bench, token)
    server = create_server(app, sockets=[listener], threads=THREADS, max_request_body_size=MAX_REQUEST_BYTES)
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
