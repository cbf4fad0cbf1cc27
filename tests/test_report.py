"""`report`, for each kind of project and for a comparison."""

import shutil
from collections import Counter
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pytest
from photo_support import FROZEN, label_by_folder, start
from support import MODES, QUICK, ROOT, make_features
from test_layers import imports

from ssal_cli.reporting import page as pages


class Page(HTMLParser):
    """Its text by section, and its tags. Nothing may point outside it."""

    def __init__(self, html):
        super().__init__()
        self.text, self.tags, self.section = {"": ""}, Counter(), ""
        self.feed(html)
        assert not self.tags["script"] and not self.tags["link"]

    def handle_starttag(self, tag, attributes):
        self.tags[tag] += 1
        self.section = dict(attributes)["id"] if tag == "section" else self.section
        links = [value for name, value in attributes if name.endswith(("href", "src"))]
        assert all(link.startswith(("#", "data:")) for link in links)

    def handle_data(self, data):
        self.text[self.section] = self.text.get(self.section, "") + f" {data.strip()}".rstrip()


@pytest.fixture
def report(ssal, tmp_path, monkeypatch):
    monkeypatch.setattr(pages, "MAP_POINTS", 40)

    def read(*folder):
        before = ssal.journal()
        ssal("report", *folder, "--out", tmp_path / "report.html")
        assert ssal.journal() == before
        return Page((tmp_path / "report.html").read_text())

    return read


def test_a_stored_project_gets_the_scores_that_it_lacks(ssal, report):
    shutil.copytree(ROOT / "tests/stored/format-1", ssal.project)
    page = report()
    assert list(page.text) == ["", "accuracy", "pseudo-labels", "classes", "confusions", "picks", "map"]
    assert "44.4%" in page.text[""] and "Margin error, %" in page.text["pseudo-labels"]
    assert page.tags["img"] == 5 + 3
    assert "3 of the last batch 15 labelled" in page.text["map"]

    shutil.rmtree(ssal.project / "rounds/001/model-4")
    page = report()
    assert "44.4%" in page.text[""] and "There is no map" in page.text[""]


def test_real_labelling_from_before_the_first_model_to_an_audit(ssal, photos, tmp_path, report):
    start(ssal, photos)
    assert "no model yet" in report().text["accuracy"]
    ssal("select", "--budget", 4, *FROZEN)
    assert "the frozen backbone" in report().text["map"]
    label_by_folder(ssal, tmp_path)
    ssal("train", *FROZEN, *QUICK)
    ssal("evaluate", "--audit", 12)
    label_by_folder(ssal, tmp_path)
    markup = "<script>alert('$x^$')</script> 猫"
    ssal("classes", "rename", "red", markup)
    ssal("classes", "merge", "green", "blue")
    page = report()
    assert (
        "12 images of the audit batch" in page.text["accuracy"] and "older than the labels" in page.text[""]
    )
    assert all(
        markup in page.text[part] and "green" not in page.text[part]
        for part in ("classes", "confusions", "map")
    )
    assert "Mask rate" in page.text["pseudo-labels"] and "Impurity" not in page.text["pseudo-labels"]


def test_a_model_without_scores_and_picks_without_files(ssal, photos, tmp_path, report):
    start(ssal, photos, train=True)
    ssal("select", "--budget", 4, "--strategy", "margin")
    shutil.rmtree(photos)
    shutil.rmtree(tmp_path / "cache")
    page = report()
    assert "--audit" in page.text["accuracy"]
    assert page.text["picks"].count("id ") == 4 and not page.tags["img"]


def test_ready_made_features_with_many_classes(ssal, tmp_path, report):
    ssal("init", make_features(tmp_path / "many.npz", 1300, 1100, 64, noise=2), "--per-class", 1)
    ssal("run", "--rounds", 1, "--budget", 5, "--strategy", "random", "--ssl", "supervised", *QUICK)
    page = report()
    assert "The other 1,080" in page.text["classes"] and "commonest" in page.text["confusions"]
    assert page.tags["td"] < 5000


@pytest.mark.parametrize("spread", [0, 1])
def test_a_map_of_a_few_features_of_one_dimension(ssal, tmp_path, report, spread):
    np.savez(tmp_path / "line.npz", embeddings=1 + spread * np.arange(6.0)[:, None])
    ssal("init", tmp_path / "line.npz")
    assert "6 unlabelled" in report().text["map"]


def test_a_comparison_outlives_its_projects(ssal, photos, tmp_path, report):
    out = tmp_path / "out"
    command = ("compare", photos, "--ssl", "fixmatch", "--strategy", "margin", "--budget", 4, "--out", out)
    ssal(*command, "--seeds", "3,1", "--shard", "0/2", *MODES["head"])
    ssal(*command, "--seeds", "3,1", "--ssl", "supervised", *MODES["head"])
    assert {file.stem[-1] for file in out.glob("runs/*.h5")} == {"3"}
    page = report(out)
    assert "fixmatch_margin_seed1" in page.text[""]
    assert page.tags["img"] == 2 * 4 and page.text["picks"].count("4 of the last batch") == 2
    assert "supervised, margin" in [*ElementTree.parse(out / "results.svg").getroot().itertext()]
    assert ssal.at(out)("report", "--out", tmp_path / "again.html")["of"] == "comparison"


def test_only_the_report_borrows_hidden_labels_from_the_scores():
    assert {module for module, name in imports() if name.endswith(".pool_truth")} == {"workspace.exhibits"}


def test_only_a_page_is_replaced(ssal, features, tmp_path):
    assert "no project" in ssal.fails("report", "--out", tmp_path / "report.html")
    ssal("init", features)
    (tmp_path / "labels.html").write_text("id,label\n")
    for out in (tmp_path / "labels.html", ssal.project / "journal.jsonl", tmp_path):
        assert str(out) in ssal.fails("report", "--out", out)
    assert (tmp_path / "labels.html").read_text() == "id,label\n"
