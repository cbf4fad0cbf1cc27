"""How long the labelling page keeps its user waiting, in Chromium."""

import json
import os
import time
import urllib.request
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple
from unittest.mock import patch

import numpy as np
import torch

from benchmarks.bench import Bench
from benchmarks.page_driver import SHEET_IS_READY, chromium_page, serving
from benchmarks.synthetic import CLASSES, synthetic_pool
from ssal_cli.commands.init import init
from ssal_cli.config.resolve import Context, resolve
from ssal_cli.features.cached import PLAIN, CachedFeatures
from ssal_cli.project.hdf5 import write_arrays
from ssal_cli.project.images import Created
from ssal_cli.project.part_file import FILE_COLUMNS
from ssal_cli.project.store import Project, creating
from ssal_cli.sources.folders import find_images
from ssal_cli.workspace.encoded import Encoded

if TYPE_CHECKING:
    from playwright.sync_api import Page

SAVES, ANSWERS, SCROLLED_FRAMES = 60, 10, 180
LABELS_A_CLASS, SHOWN_PHOTOS = 5, 500
SCROLL = """(frames) => new Promise((done) => {
    const [grid, started] = [document.querySelector("#grid"), performance.now()];
    const step = (left) => {
        grid.scrollTop += 30;
        if (left) requestAnimationFrame(() => step(left - 1));
        else done(1000 * frames / (performance.now() - started));
    };
    step(frames);
})"""
UNTIL_LISTED = """(selector) => new Promise((done) => {
    const [control, started] = [document.querySelector(selector), performance.now()];
    if (control.options) {
        control.selectedIndex += 1;
        control.dispatchEvent(new Event("change"));
    } else control.click();
    const look = () => document.querySelector("#grid img") ? done(performance.now() - started) : later();
    const later = () => requestAnimationFrame(look);
    later();
})"""
"""Milliseconds from a control's use until the new list is drawn with its captions."""


class Start(NamedTuple):
    seconds: float
    saves: list[float]
    """Milliseconds for each, while the background reads and embeds."""


class Browsing(NamedTuple):
    frames_a_second: float
    filters: list[float]
    searches: list[float]


def first_batch(bench: Bench, size: int) -> Start:
    """From the command until every picture of the first sheet has loaded, with an empty cache."""
    folder, photos = bench.new_folder(), bench.real_photos().absolute()
    names = find_images(photos)
    for number in range(size):
        link = folder / f"photos/{number // 1000}/{number}{Path(names[number % len(names)]).suffix}"
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(photos / names[number % len(names)])
    with chromium_page() as page:
        started = time.perf_counter()
        with serving(folder / "project", folder / "photos", cache=folder / "cache") as address:
            page.goto(address)
            page.wait_for_function(SHEET_IS_READY)
            return Start(time.perf_counter() - started, _saves(Server(address), page))


def answer_seconds(bench: Bench, size: int) -> list[float]:
    """From an answer until the page has a model that knows the answer, and then until a goal's next sheet."""
    with chromium_page() as page, _large_pool(bench, size) as address:
        server, times = Server(address), []
        server("goal", accuracy=0.95)
        page.goto(address)
        for _ in range(ANSWERS):
            page.wait_for_function(SHEET_IS_READY)
            time.sleep(1)
            before = server("sync")["version"]

            def has_learnt(response: Any, before: int = before) -> bool:
                summary = "/sync" in response.url and response.json()["summary"]
                return bool(summary and summary["model"]["events"] > before)

            started = time.perf_counter()
            with page.expect_response(has_learnt):
                page.dispatch_event("#classes .class", "click")
            server("sheet", mode="hard")
            times.append(time.perf_counter() - started)
        return times


def browsing(bench: Bench, size: int) -> Browsing:
    with chromium_page() as page, _large_pool(bench, size) as address:
        page.goto(address)
        page.wait_for_function(SHEET_IS_READY)
        page.click("nav >> text=Browse")
        page.wait_for_selector("#grid img")
        frames = page.evaluate(SCROLL, SCROLLED_FRAMES)
        searches = []
        for place in range(3):
            page.click(f"#grid .picture >> nth={place + 20}")
            searches.append(page.evaluate(UNTIL_LISTED, "#like"))
            time.sleep(0.5)
        controls = ["Order"] * 3 + ["Show", "Predicted class"]
        filters = [page.evaluate(UNTIL_LISTED, f"[aria-label='{name}']") for name in controls]
        return Browsing(frames, filters, searches)


class Server:
    def __init__(self, address: str) -> None:
        self._address = address
        self._opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def __call__(self, name: str, **body: object) -> Any:
        with self._opener.open(self._address.replace("/?", f"/{name}?"), json.dumps(body).encode()) as reply:
            return json.load(reply)


def _saves(server: Server, page: "Page") -> list[float]:
    """Each changes a label, so that the model is refitted all the time as well."""
    server("class", action="classes", kind="add", text="a\nb")
    ids = page.locator("figure").evaluate_all("all => all.map(each => +each.dataset.id)")
    labels: dict[int, int] = {}
    times = []
    for number in range(SAVES):
        image = ids[number % len(ids)]
        was, labels[image] = labels.get(image), 1 + (number + number // len(ids)) % 2
        changes = [{"id": image, "was": {"label": was}, "now": {"label": labels[image]}}]
        started = time.perf_counter()
        server("save", action=str(number), changes=changes)
        times.append(1000 * (time.perf_counter() - started))
        time.sleep(0.1)
    return times


def _large_pool(bench: Bench, size: int) -> AbstractContextManager[str]:
    """With a full cache of made-up features, since embedding would take hours. Its photos repeat."""
    folder = bench.new_folder()
    with patch.dict(os.environ, SSAL_CACHE_DIR=str(folder / "cache")):
        init(folder / "small", str(bench.real_photos()), pool_size=SHOWN_PHOTOS)
        small, ids = Project(folder / "small"), np.arange(size)
        rows, (part,), state = ids % len(small.pool), small.state.parts, small.state
        columns = {name: small.pool.column(name)[rows] for name in FILE_COLUMNS}
        columns |= {"ids": ids, "digests": ids.astype(np.uint64)}
        with creating(folder / "project") as commit:
            paths = [small.pool.paths[row] for row in rows.tolist()]
            write_arrays(folder / "project" / part.file, {**columns, "paths": paths})
            commit(
                Created(
                    source=state.source,
                    simulation=False,
                    seed=0,
                    side=state.side,
                    white=state.white,
                    parts=[part.model_copy(update={"count": size})],
                    classes=[f"class {number}" for number in range(CLASSES)],
                    labels=[(image, f"class {image % CLASSES}") for image in range(LABELS_A_CLASS * CLASSES)],
                )
            )
        project = Project(folder / "project")
        config = resolve({"preset": "fast"}, Context.of(project.state))
        features = Encoded.for_settings(project.pool, project.state, config).features
        assert isinstance(features, CachedFeatures)
        made_up = synthetic_pool(size, 0, torch.device("cpu")).embeddings
        features._cache(PLAIN).append(project.pool.digests, made_up.half().numpy())
    return serving(folder / "project", "--preset", "fast", cache=folder / "cache")
