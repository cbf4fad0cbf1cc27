"""The labelling page on a server in this process, with a made-up model in place of the background."""

import logging
import shutil
import threading
from contextlib import contextmanager

import numpy as np
import pytest
from support import COLORS
from werkzeug.serving import make_server

from ssal_cli.project.store import Project
from ssal_cli.web.background.messages import Outlook, PoolMap, Scores
from ssal_cli.web.background.supervisor import Supervisor
from ssal_cli.web.server import make_app
from ssal_cli.web.workbench import Workbench

TOKEN = "secret"
BLUE, GREEN, RED = 1, 2, 3
"""The classes' ids, and their keys."""
STRANGERS = (20, 21)
"""Green images that the model is sure are blue."""
PATIENCE_MS = 60_000


def color_of(image):
    return list(COLORS)[image // 20]


class Pretend(Supervisor):
    """For the 60 images of `make_photos`. It is sure of the blue ones, and picks the others."""

    def __init__(self, folder):
        super().__init__(folder, {})
        ids = np.arange(60)
        first = np.where(np.isin(ids, STRANGERS), BLUE, 1 + ids // 20)
        guesses = np.stack([first, first % 3 + 1, (first + 1) % 3 + 1], 1)
        chances = np.where((first == BLUE)[:, None], [0.97, 0.02, 0.01], [0.5, 0.3, 0.2])
        picks = [image for pair in zip(range(22, 40), range(40, 58), strict=True) for image in pair]
        self.outlook = Outlook(0, ids, guesses, chances, ids / 200, picks, names_bytes=1_500_000_000)

    def ask(self, question, *arguments):
        ids = np.arange(60)
        if question == "like":
            return Scores(ids, -abs(ids - arguments[0][0] - 0.1))
        if question == "pool_map":
            return PoolMap(ids[::2], np.stack([ids[::2] // 20 / 2, ids[::2] % 20 / 20], 1), ids, ids // 2 * 2)
        return {"neighbours": sorted(Project(self._folder).state.labels)[:3]}[question]


class Site:
    """`before` is called with the path of each request, and may keep it waiting."""

    def __init__(self, folder, background=None):
        self.folder, self.background = folder, background or Pretend(folder)
        self.app = make_app(Workbench(Project(folder), self.background), TOKEN)
        self.before = lambda path: None

    def __call__(self, environ, respond):
        self.before(environ["PATH_INFO"])
        return self.app(environ, respond)

    def post(self, name, headers=None, **body):
        return self.app.test_client().post(f"/{name}?token={TOKEN}", json=body, headers=headers)

    @property
    def state(self):
        return Project(self.folder).state

    @property
    def labels(self):
        state = self.state
        return state.named(state.labels | state.audit_labels)

    @contextmanager
    def holding_back(self, *paths):
        """As over a slow connection."""
        free = threading.Event()
        self.before = lambda path: path in paths and free.wait()
        try:
            yield
        finally:
            free.set()

    @contextmanager
    def served(self):
        logging.getLogger("werkzeug").setLevel(logging.ERROR)
        server = make_server("127.0.0.1", 0, self, threaded=True)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        self.address = f"http://127.0.0.1:{server.port}/?token={TOKEN}"
        try:
            yield self
        finally:
            server.shutdown()
            server.server_close()


@contextmanager
def chromium():
    playwright = pytest.importorskip("playwright.sync_api")
    if not shutil.which("chromium"):
        pytest.skip("Chromium is not installed")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=shutil.which("chromium"))


class Tab:
    """It fails the test for a script's error, and for any request to another site."""

    def __init__(self, context, address):
        self.page, self.problems = context.new_page(), []
        origin = address.partition("?")[0]
        self.page.set_default_timeout(PATIENCE_MS)
        self.page.on("pageerror", lambda error: self.problems.append(error.stack))
        self.page.on("request", lambda sent: sent.url.startswith(origin) or self.problems.append(sent.url))
        self.page.on("dialog", lambda dialog: dialog.accept())
        self.page.goto(address, wait_until="domcontentloaded")

    def ready(self, kind=None):
        """Wait for a sheet that takes answers, and return its open images."""
        self.page.wait_for_selector(f"#sheet[aria-busy=false]{f'[data-kind={kind}]' if kind else ''}")
        return self.loaded(":not(.answered)")

    def loaded(self, selector=""):
        self.page.wait_for_function(
            """() => {
                const cards = [...document.querySelectorAll("figure")];
                return cards.length && cards.every((card) => card.querySelector("img")?.complete);
            }"""
        )
        self.page.evaluate("() => new Promise((done) => requestAnimationFrame(() => setTimeout(done)))")
        return self.ids(selector)

    def ids(self, selector=""):
        return self.page.locator(f"figure{selector}").evaluate_all("all => all.map(each => +each.dataset.id)")

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def at_once(self, *keys):
        """With no time between them, however busy the machine. A tuple is a key, its place, and Ctrl."""
        self.page.evaluate(
            """async (keys) => {
                const events = keys.map(([key, code, ctrlKey]) =>
                    new KeyboardEvent("keydown", { key, code, ctrlKey, bubbles: true, cancelable: true }));
                for (const event of events) await document.body.dispatchEvent(event);
            }""",
            [[key] if isinstance(key, str) else key for key in keys],
        )

    def type(self, text):
        self.page.keyboard.type(text)

    def pick(self, *images):
        for image in images:
            self.page.click(f"figure[data-id='{image}'] .picture")

    def click(self, text, within="body"):
        self.page.locator(f"{within} button", has_text=text).first.click()

    def go(self, view):
        self.click(view, "nav")

    def sees(self, selector, text=""):
        self.page.locator(selector).filter(has_text=text).first.wait_for()

    def saved(self):
        self.page.wait_for_selector("#saved:text-is('Saved')")

    def text(self, selector):
        return self.page.inner_text(selector)
