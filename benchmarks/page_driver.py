"""`ssal label` in its own process, with its page in Chromium."""

import os
import re
import shutil
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from benchmarks.bench import Unavailable
from benchmarks.command import SSAL

if TYPE_CHECKING:
    from playwright.sync_api import Page

PATIENCE_MS = 180_000
SHEET_IS_READY = """() => {
    const pictures = [...document.querySelectorAll("#sheet[aria-busy=false] img")];
    return pictures.length > 0 && pictures.every((picture) => picture.complete);
}"""


@contextmanager
def chromium_page(width: int = 1366, height: int = 680) -> Iterator["Page"]:
    from playwright.sync_api import sync_playwright

    if not (program := shutil.which("chromium")):
        raise Unavailable("Chromium is not installed")
    with sync_playwright() as driver, driver.chromium.launch(executable_path=program) as browser:
        page = browser.new_page(viewport={"width": width, "height": height})
        page.set_default_timeout(PATIENCE_MS)
        yield page


@contextmanager
def serving(project: Path, *arguments: object, cache: Path | None = None) -> Iterator[str]:
    """Gives the page's address. Without a `cache` of its own, it uses the user's."""
    command = [*SSAL, "label", *map(str, arguments), "--project", str(project), "--port", "0", "--no-browser"]
    environment = os.environ | ({"SSAL_CACHE_DIR": str(cache)} if cache else {})
    with subprocess.Popen(
        command, env=environment, stdout=sys.stderr, stderr=subprocess.PIPE, text=True
    ) as server:
        assert server.stderr is not None
        try:
            for line in server.stderr:
                if found := re.search(r"http://127\.0\.0\.1:\S+", line):
                    break
                print(line, end="", file=sys.stderr)
            else:
                raise RuntimeError("`ssal label` ended without serving the page.")
            rest = threading.Thread(target=shutil.copyfileobj, args=(server.stderr, sys.stderr, 1))
            rest.start()
            yield found[0]
        finally:
            server.terminate()
            server.wait()
        rest.join()
