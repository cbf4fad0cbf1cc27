"""The labelling page: its server as a function, and the whole of it in Chromium."""

import errno
import io
import json
import os
import re
import shutil
import subprocess
import sys

import pytest
from photo_support import FROZEN, answer, start, truth
from PIL import Image
from support import COLORS, MODES, ROOT, make_photos

from ssal_cli.project.store import Project
from ssal_cli.web.desk import Desk
from ssal_cli.web.jobs import Jobs
from ssal_cli.web.server import make_app


class Tab:
    def __init__(self, ssal):
        self.client = make_app(Desk(Project(ssal.project)), Jobs(ssal.project), "secret").test_client()

    def get(self, path, **options):
        return self.client.get(f"{path}?token=secret", **options)

    def save(self, *changes, headers=None, **others):
        return self.client.post("/save?token=secret", json={"changes": changes, **others}, headers=headers)


def change(image, now, was=None, **others):
    return {"id": image, "was": {"label": was}, "now": {"label": now}, **others}


def state(ssal):
    return Project(ssal.project).state


@pytest.fixture
def tab(ssal, photos):
    start(ssal, photos)
    return Tab(ssal)


def test_the_server_needs_its_token_its_host_and_its_origin(ssal, tab):
    journal = ssal.journal()
    for path in ("/", "/view", "/image/0", "/page/page.css", "/job"):
        assert (
            tab.get(path).status_code == tab.get(path, headers={"Host": "127.0.0.1:9000"}).status_code == 200
        )
        assert tab.client.get(path).status_code == tab.client.get(f"{path}?token=é").status_code == 403
        assert tab.get(path, headers={"Host": "localhost.example.test"}).status_code == 403
    for origin in ("http://example.test", "http://localhost:1", "null"):
        assert tab.save(change(5, "red"), headers={"Origin": origin}).status_code == 403
    assert ssal.journal() == journal
    assert "default-src 'self'" in tab.get("/").headers["Content-Security-Policy"]


def test_images_are_served_by_id_only_and_only_while_unchanged(tab, photos):
    assert Image.open(io.BytesIO(tab.get("/image/0").data)).size == (16, 16)
    statuses = [tab.get(f"/image/{name}").status_code for name in ("60", "9" * 30, "-1", "blue/000.png")]
    assert statuses == [400, 400, 404, 404]
    shutil.copy(photos / "red/005.png", photos / "blue/005.png")
    assert "has changed" in tab.get("/image/5").json["error"]
    assert "has changed" in tab.save(change(5, "red")).json["error"]


def test_a_bad_or_outdated_save_changes_nothing(ssal, tab):
    other = Tab(ssal)
    assert tab.save(change(5, "blue")).status_code == 200
    journal = ssal.journal()
    assert other.save(change(6, "red"), change(5, "red")).status_code == 409
    assert other.save(change(6, "unknown")).status_code == other.save(change(600, "red")).status_code == 409
    assert other.save({"id": "6"}).status_code == other.save(new_class="a\nb").status_code == 400
    assert other.save(change(5, "blue")).status_code == 200
    assert ssal.journal() == journal


def test_a_save_is_one_synced_line_and_a_full_disk_is_reported(ssal, tab, monkeypatch):
    def files():
        return {
            path: path.stat().st_mtime_ns for path in ssal.project.rglob("*.*") if path.suffix != ".jsonl"
        }

    before, lines = files(), ssal.journal().count(b"\n")
    tab.save(change(5, "blue"), change(6, "blue"))
    assert (files(), ssal.journal().count(b"\n")) == (before, lines + 1)

    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", full)
    response = tab.save(change(7, "blue"))
    assert (response.status_code, response.json["error"]) == (503, "No space left on device")
    assert 7 not in state(ssal).labels


def test_an_audit_has_no_suggestions_and_a_kept_label_is_not_doubted_again(ssal, tab, tmp_path):
    ssal("label", answer(tmp_path, {5: "red"}))
    ssal("train", *MODES["head"])
    ssal("review")
    ssal("evaluate", "--audit", 4)
    lists = tab.get("/view").json["lists"]
    assert [card["suggested"] for card in lists["batch"]] == [None] * 4
    assert [(card["id"], card["suggested"]) for card in lists["review"]] == [(5, "blue")]
    tab.save(change(5, "red", "red", checked=True))
    assert ssal("review")["doubts"] == []


@pytest.fixture
def server(ssal):
    processes = []

    def serve():
        command = [
            sys.executable,
            "-m",
            "ssal_cli",
            "label",
            "--port",
            "0",
            "--json",
            "--project",
            ssal.project,
        ]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        processes.append(process := subprocess.Popen(command, text=True, cwd=ROOT, **pipes))
        address = re.search(r"http://127\.0\.0\.1:\S+", process.stderr.readline())[0]
        assert "ssh -L" in process.stderr.readline()
        return process, address

    yield serve
    for process in processes:
        if process.returncode is None:
            process.terminate()
            process.communicate()


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not shutil.which("chromium"):
        pytest.skip("Chromium is not installed")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=shutil.which("chromium"))


def wait_for(page, selector, text):
    page.locator(selector).filter(has_text=text).first.wait_for(timeout=180_000)


def shown(page, within="#grid"):
    return page.locator(f"{within} figure").evaluate_all("all => all.map(each => Number(each.dataset.id))")


def test_from_a_cold_start_to_a_second_batch_of_a_hundred(ssal, tmp_path, server, browser):
    ssal("init", make_photos(tmp_path / "photos", 40))
    ssal("select", "--budget", 12, *FROZEN)
    known, (process, address), page = truth(ssal), server(), browser.new_page()
    names = {"blue": "<img src=x>", "green": "green", "red": "red"}
    errors, requests = [], []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("request", lambda request: requests.append(request.url))
    page.goto(address)
    wait_for(page, "#done", "0 of 12")
    first = shown(page)
    for color, name in names.items():
        for image in (image for image in first[:-1] if known[image] == color):
            page.click(f"figure[data-id='{image}']")
        page.keyboard.press("/")
        page.keyboard.type(name)
        page.keyboard.press("Enter")
        wait_for(page, "#classes button", name)
    wait_for(page, "#done", "11 of 12")
    page.keyboard.press("v")
    assert shown(page, "#single") == first[-1:]
    page.keyboard.press("0")
    wait_for(page, "#single figcaption", "other")
    page.keyboard.press("u")
    wait_for(page, "#done", "11 of 12")
    page.keyboard.press("s")
    wait_for(page, "#done", "12 of 12")
    assert state(ssal).labels == {image: names[known[image]] for image in first[:-1]}
    page.keyboard.press("Escape")

    page.fill("#budget", "100")
    page.click("text=Train and get next batch")
    wait_for(page, "#done", "0 of 100")
    second, presses = shown(page), 0
    assert not set(first) & set(second)
    for key, color in enumerate(COLORS, 1):
        right = shown(page, f"section:has(h2[title='{names[color]}'])")
        wrong = [image for image in second if known[image] == color and image not in right]
        for image in wrong:
            page.click(f"figure[data-id='{image}']")
        if wrong:
            page.keyboard.press(str(key))
        presses += len(wrong) + bool(wrong)
    while (confirm := page.locator("section button:visible")).count():
        confirm.first.click()
        presses += 1
    wait_for(page, "#done", "100 of 100")
    assert presses <= 100
    assert state(ssal).labels == {image: names[known[image]] for image in first[:-1] + second}
    assert not errors and all(url.startswith(address.partition("?")[0]) for url in requests)
    process.terminate()
    assert json.loads(process.communicate()[0])["added"] == 111


def test_two_tabs_and_a_killed_server_lose_nothing_and_say_so(ssal, photos, server, browser):
    start(ssal, photos)
    ids = ssal("select", "--budget", 3, "--strategy", "random")["ids"]
    process, address = server()
    one, two = browser.new_page(), browser.new_page()
    for page in (one, two):
        page.goto(address)
        wait_for(page, "#done", "0 of 3")
    for key in ("/", "g", "r", "Enter"):
        one.keyboard.press(key)
    wait_for(one, "#done", "1 of 3")
    two.keyboard.press("3")
    wait_for(two, "#alert", "Another tab")
    wait_for(two, "figcaption", "green")
    process.kill()
    process.communicate()
    one.keyboard.press("1")
    wait_for(one, "#saved", "Not saved")
    assert one.inner_text("#done") == "1 of 3"
    assert (state(ssal).labels[ids[0]], state(ssal).pending) == ("green", ids[1:])
