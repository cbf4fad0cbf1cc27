"""The labelling page's server and its background processes, without a browser."""

import errno
import io
import os
import shutil
import signal
import time
from itertools import count
from unittest.mock import Mock

import numpy as np
import pytest
from page_support import BLUE, GREEN, RED, STRANGERS, TOKEN, Site, color_of
from PIL import Image
from support import COLORS, make_photos, python

from ssal_cli.commands.init import start
from ssal_cli.config import presets
from ssal_cli.config.affordable import Choice
from ssal_cli.ingest import progressive
from ssal_cli.web.background import reader
from ssal_cli.web.background.live_model import LiveModel
from ssal_cli.web.background.supervisor import Supervisor
from ssal_cli.web.background.worker import Link

ACTIONS = map(str, count())
TINY = {"preset": "fast", "backbone": "test_resnet", "weights": "random", "image_size": 16}


def change(image, now, was=None):
    return {"id": image, "was": {"label": was}, "now": {"label": now}}


def save(site, *changes, **others):
    return site.post("save", **{"action": next(ACTIONS), "changes": changes} | others)


def get(site, path, **options):
    return site.app.test_client().get(f"{path}?token={TOKEN}", **options)


def browse(site, **query):
    response = site.post("browse", **query)
    assert response.status_code == 200, response.json
    return np.frombuffer(response.data, "<u4").tolist()


@pytest.fixture
def site(ssal, photos):
    ssal("init", photos, "--classes", ",".join(COLORS))
    return Site(ssal.project)


def test_the_server_needs_its_token_its_host_and_its_origin(ssal, site):
    journal, client = ssal.journal(), site.app.test_client()
    for path in ("/", "/image/0/small", f"/page/{TOKEN}/main.js"):
        assert (
            get(site, path).status_code
            == get(site, path, headers={"Host": "127.0.0.1:9000"}).status_code
            == 200
        )
        wrong = path.replace(TOKEN, "wrong")
        assert client.get(wrong).status_code == client.get(f"{wrong}?token=é").status_code == 403
        assert get(site, path, headers={"Host": "localhost.example.test"}).status_code == 403
    assert client.post("/sync", json={}).status_code == 403
    assert get(site, f"/page/{TOKEN}/../server.py").status_code == 404
    for origin in ("http://example.test", "http://localhost:1", "null"):
        assert save(site, change(5, RED), headers={"Origin": origin}).status_code == 403
    assert ssal.journal() == journal
    assert "default-src 'self'" in get(site, "/").headers["Content-Security-Policy"]


def test_the_server_does_not_load_torch():
    assert python("-c", "import sys, ssal_cli.web.session; sys.exit('torch' in sys.modules)").returncode == 0


def test_images_are_served_by_id_only_and_only_while_unchanged(site, photos):
    assert Image.open(io.BytesIO(get(site, "/image/0/full").data)).size == (16, 16)
    statuses = [
        get(site, f"/image/{name}/small").status_code for name in ("60", "9" * 30, "-1", "blue/000.png")
    ]
    assert statuses == [400, 400, 404, 404]
    shutil.copy(photos / "red/005.png", photos / "blue/005.png")
    assert "has changed" in get(site, "/image/5/small").text
    assert "has changed" in save(site, change(5, RED)).json["error"]


def test_a_bad_outdated_or_repeated_request_changes_nothing(ssal, site):
    assert save(site, change(5, BLUE), action="first").status_code == 200
    assert save(site, change(5, GREEN, BLUE)).status_code == 200
    journal = ssal.journal()
    for refused in ([change(6, RED), change(5, RED)], [change(6, 9)], [change(600, RED)]):
        assert save(site, *refused).status_code == 409
    assert save(site, {"id": "6"}).status_code == site.post("goal", accuracy=95).status_code == 400
    for edit in (
        {"kind": "add", "text": "a\0"},
        {"kind": "delete"},
        {"kind": "rename", "id": RED, "text": "Blue"},
    ):
        assert site.post("class", action="edit", **edit).status_code == 400
    assert save(site, change(5, BLUE), action="first").json["cards"][0]["label"] == GREEN
    assert ssal.journal() == journal


def test_a_save_is_one_synced_line_and_a_full_disk_is_reported(ssal, site, monkeypatch):
    def files():
        return {
            path: path.stat().st_mtime_ns for path in ssal.project.rglob("*.*") if path.suffix != ".jsonl"
        }

    before, lines = files(), ssal.journal().count(b"\n")
    save(site, change(5, BLUE), change(6, BLUE))
    assert (files(), ssal.journal().count(b"\n")) == (before, lines + 1)

    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", full)
    response = save(site, change(7, BLUE))
    assert (response.status_code, response.json["error"]) == (503, "No space left on device")
    assert 7 not in site.labels


def test_no_list_or_page_gives_a_hint_about_an_audit_image(ssal, site):
    drawn = set(ssal("evaluate", "--audit", 20)["ids"])
    hinting = [{"predicted": each} for each in (BLUE, GREEN, RED)] + [{"order": "sure"}, {"like": [0]}]
    assert {image for query in hinting for image in browse(site, **query)} == set(range(60)) - drawn
    easy = site.post("sheet", mode="easy", avoid=list(drawn)[:19], hard=1).json
    assert (easy["kind"], easy["cards"][0]["guesses"]) == ("check", [])
    assert site.post("neighbours", id=min(drawn)).json["cards"] == []


def test_an_easy_page_comes_by_itself_only_for_a_class_with_some_labels(site):
    save(site, *(change(image, BLUE) for image in range(5)))
    assert site.post("sheet", easy_is_due=True).json["kind"] == "hard"
    save(site, change(5, BLUE))
    page = site.post("sheet", easy_is_due=True).json
    assert (page["label"], sorted(card["id"] for card in page["cards"])) == (
        BLUE,
        [*range(6, 20), *STRANGERS],
    )


def test_the_source_folder_is_imported_only_on_request(ssal, photos, site, monkeypatch):
    opened = []
    monkeypatch.setenv("PYTHONSAFEPATH", "")
    monkeypatch.setattr("ssal_cli.web.session.serve", lambda bench, *_: opened.append(bench.project.folder))
    monkeypatch.setattr(Supervisor, "start", lambda self: None)
    assert (ssal("label", photos)["added"], opened) == (0, [ssal.project])
    assert ssal("label", photos, "--import")["added"] == 60


def test_a_wrong_setting_makes_no_project(ssal, photos):
    assert "Unknown preset" in ssal.fails("label", photos, "--preset", "fats")


def test_the_quick_encoder_serves_until_the_better_one_has_seen_every_image(ssal, photos, monkeypatch):
    for preset in ("auto", "fast"):
        monkeypatch.setitem(presets.PRESETS, preset, presets.PRESETS[preset] | TINY | {"preset": preset})
    monkeypatch.setattr("ssal_cli.config.resolve.affordable", lambda *_: Choice("test_resnet", 32, 0))
    monkeypatch.setattr(progressive, "FIRST_FILES", 10)
    monkeypatch.setattr(reader, "FIRST_IMAGES", 8)
    monkeypatch.setattr(reader, "NICENESS", 0)
    monkeypatch.setattr(reader, "time", Mock(**{"sleep.side_effect": StopIteration}))
    start(ssal.project, str(photos))
    link, stages = Link(Mock()), []
    model = LiveModel(link, ssal.project)

    def take_in(message):
        model.take_in(message.overrides)
        stages.append((model.stage.config.image_size, len(model.stage.ids)))

    link.send = take_in
    for expected in ([(16, 8), (16, 60), (32, 60)], [(32, 60)]):
        stages.clear()
        with pytest.raises(StopIteration):
            reader.read(link, ssal.project, {})
        assert stages == expected


def until(condition):
    for _ in range(3000):
        if value := condition():
            return value
        time.sleep(0.05)
    raise AssertionError("The background never got there.")


def test_the_background_reads_the_rest_learns_and_survives_a_crash(ssal, tmp_path, monkeypatch):
    monkeypatch.setattr(progressive, "FIRST_FILES", 10)
    project = start(ssal.project, str(make_photos(tmp_path / "photos")), list(COLORS))
    background = Supervisor(ssal.project, TINY)
    site = Site(ssal.project, background)
    assert (project.state.waiting, site.post("sheet").json["kind"]) == (50, "wait")
    try:
        background.start()
        until(lambda: background.outlook and len(background.outlook.ids) == 60)
        given = {image: 1 + image // 20 for image in range(0, 60, 3)} | {3: RED}
        save(site, *(change(image, label) for image, label in given.items()))
        until(lambda: background.outlook.has_model)
        assert np.mean([color_of(image) == "green" for image in browse(site, predicted=GREEN)]) > 0.8
        assert {color_of(image) for image in browse(site, like=[25])[:5]} == {"green"}
        assert site.post("neighbours", id=25).json["cards"][0]["label"] == GREEN
        assert browse(site, show="doubted") == [3]
        assert sum(site.post("map").json["sizes"]) == 60

        os.kill(background._workers["Learning"]._process.pid, signal.SIGKILL)
        assert "Learning has stopped" in until(lambda: site.post("sync").json["activity"]["failures"])[0]
        sheet = site.post("sheet", mode="hard").json
        assert save(site, change(sheet["cards"][0]["id"], BLUE)).status_code == 200
        assert site.post("restart").json["failures"] == []
        until(lambda: background.outlook.events == site.state.events)
        background.ask("store")
    finally:
        background.stop()
    assert site.state.model_is_current and site.state.model.training.labeled == len(given) + 1
