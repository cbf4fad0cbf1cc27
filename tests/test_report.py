"""`report`, for each kind of project and for a comparison."""

import shutil
from collections import Counter
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pytest
from photo_support import FROZEN, answer, label_by_folder, start
from support import MODES, QUICK, ROOT, make_features, python

from ssal_cli.commands import report as command
from ssal_cli.reporting import page as pages
from ssal_cli.reporting.findings import Facts, findings
from ssal_cli.reporting.interval import Sample
from ssal_cli.workspace.scoring import MISTAKES_KEPT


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
    monkeypatch.setattr(command, "MAP_POINTS", 40)

    def read(*folder):
        before = ssal.journal()
        ssal("report", *folder, "--out", tmp_path / "report.html")
        assert ssal.journal() == before
        return Page((tmp_path / "report.html").read_text())

    return read


def test_a_stored_project_gets_the_scores_that_it_lacks(ssal, report):
    shutil.copytree(ROOT / "tests/stored/format-1", ssal.project)
    ssal("status")  # Opening it brings it to today's format.
    page = report()
    assert list(page.text) == [
        *("", "summary", "accuracy", "classes", "mistakes", "confidence"),
        *("model", "rounds", "confusions", "picks", "map"),
    ]
    assert "About 44 times in 100" in page.text["summary"] and "Margin error, %" in page.text["rounds"]
    assert page.tags["img"] == MISTAKES_KEPT + 5 + 3
    assert "3 of the last batch 15 labelled" in page.text["map"]

    shutil.rmtree(ssal.project / "rounds/001/model-4")
    page = report()
    assert "44.4%" in page.text["model"] and "There is no map" in page.text[""]


def test_real_labelling_from_before_the_first_model_to_an_audit(ssal, photos, tmp_path, report):
    start(ssal, photos)
    assert "no model yet" in report().text["summary"]
    ssal("select", "--budget", 4, *FROZEN)
    assert "the frozen backbone" in report().text["map"]
    label_by_folder(ssal, tmp_path)
    ssal("train", *FROZEN, *QUICK)
    ssal("evaluate", "--audit", 12)
    label_by_folder(ssal, tmp_path)
    ssal("evaluate", "--audit", 5)
    markup = "<script>alert('$x^$')</script> 猫"
    ssal("classes", "rename", "red", markup)
    ssal("classes", "merge", "green", "blue")
    page = report()
    assert "checked on 12 randomly drawn" in page.text["summary"] and "older than the labels" in page.text[""]
    assert all(
        markup in page.text[part] and "green" not in page.text[part]
        for part in ("classes", "confusions", "map")
    )
    assert "not counted: 5" in page.text["summary"] and "waiting (5)" in page.text["summary"]
    assert "Mask rate" in page.text["rounds"] and "Impurity" not in page.text["rounds"]
    assert "loss" in page.text["training"]


def test_a_model_without_scores_and_picks_without_files(ssal, photos, tmp_path, report):
    start(ssal, photos, train=True)
    ssal("select", "--budget", 4, "--strategy", "margin")
    shutil.rmtree(photos)
    shutil.rmtree(tmp_path / "cache")
    page = report()
    assert "not been measured" in page.text["summary"] and "least sure of" in page.text["summary"]
    assert page.text["picks"].count("id ") == 4 and not page.tags["img"]


def test_ready_made_features_with_many_classes(ssal, tmp_path, report):
    ssal("init", make_features(tmp_path / "many.npz", 1300, 1100, 64, noise=2), "--per-class", 1)
    ssal("run", "--rounds", 1, "--budget", 5, "--strategy", "random", "--ssl", "supervised", *QUICK)
    page = report()
    assert "The other 1,090" in page.text["classes"] and "commonest" in page.text["confusions"]
    assert page.tags["td"] < 6000 and "ready-made features" in page.text["model"]
    assert "dinov2" not in str(page.text)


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
    assert "fixmatch_margin_seed1" in page.text[""] and "No clear winner" in page.text[""]
    assert page.tags["img"] == 2 * 4 and page.text["picks"].count("4 of the last batch") == 2
    assert "supervised, margin" in [*ElementTree.parse(out / "results.svg").getroot().itertext()]
    assert ssal.at(out)("report", "--out", tmp_path / "again.html")["of"] == "comparison"


def test_a_comparison_of_an_earlier_release(report):
    page = report(ROOT / "tests/stored/comparison-0.3.0")
    assert "wrn-10-1 at 8 px" in page.text[""] and "margin" in page.text["accuracy"]
    assert "checked" in page.text["classes"]


def test_a_comparison_by_answers_to_a_goal(ssal, tmp_path, report):
    source, out = make_features(tmp_path / "pool.npz", 300, noise=0.9), tmp_path / "out"
    command = ("compare", source, "--strategy", "margin", "--seeds", "0", "--budget", 40, "--out", out)
    assert "goal" in ssal.fails(*command, "--goal", 90)
    rows = ssal(*command, "--goal", 0.9, "--ssl", "auto", *QUICK)["goal_rows"]
    assert [(row["strategy"], row["reached"]) for row in rows] == [
        ("random", 1),
        ("random", 1),
        ("margin", 1),
    ]
    assert all(row["truly_at"] <= row["answers"] < 300 and row["true_accuracy"] >= 0.9 for row in rows)
    assert rows[2]["over_random"] == rows[2]["answers"] - rows[1]["answers"]
    assert "ready-made features" in (out / "goal.md").read_text()
    assert f"{rows[2]['answers']:.0f}" in report(out).text["goal"]


def test_a_goal_needs_no_audit_and_its_report_no_torch(ssal, tmp_path, report):
    np.savez(tmp_path / "pool.npz", embeddings=np.load(make_features(tmp_path / "all.npz"))["embeddings"])
    ssal("init", tmp_path / "pool.npz")
    ssal("goal", 0.9)
    for count in (10, 30):
        ssal("label", answer(tmp_path, {image: image % 5 for image in range(count)}))
        ssal("train")
    ssal("label", answer(tmp_path, {30: 0}))
    result = ssal("evaluate")
    assert (result["answers"], result["pool_accuracy"]["goal"]) == (31, 0.9) and "accuracy" not in result
    assert "The goal is 90%" in ssal.run("evaluate")[1]
    summary = report().text["summary"]
    assert "The goal is 90%" in summary and "The last 20 labels changed" in summary

    program = "import sys, ssal_cli.api as api; api.report(*sys.argv[1:]); print('torch' in sys.modules)"
    assert python("-c", program, ssal.project, tmp_path / "again.html").stdout.strip() == "False"


@pytest.mark.parametrize(
    ("better", "worse", "changed", "verdict", "advice"),
    [
        (2, 4, 0.1, "too small to tell from chance", "Label more"),
        (14, 1, 0.2, "Yes", "Label more"),
        (1, 14, 0.2, "worse", "slips"),
        (0, 1, 0.01, "Hardly", "Take the result"),
    ],
)
def test_a_change_is_told_from_noise(better, worse, changed, verdict, advice):
    right = np.arange(98) >= 17
    before = right ^ ((np.arange(98) < worse) | (np.arange(98) >= 98 - better))
    gain = Sample.uniform(98).difference(right, before) | {"labeled": 100, "better": better, "worse": worse}
    metrics = {
        "scored_on": "test set",
        "scored": 98,
        "accuracy": 0.83,
        "interval": [0.7, 0.9],
        "gains": [gain],
    }
    signal = {"changed": changed, "changed_by": 100, "since_new_class": 150}
    status = {"signal": signal, "simulation": False, "pending": 0, "next": "ssal label"}
    *_, helps, step = findings(Facts(status, True, 200, metrics, {}, 0, 0))
    assert verdict in helps.answer and advice in step.answer


def test_only_a_page_is_replaced(ssal, features, tmp_path):
    assert "no project" in ssal.fails("report", "--out", tmp_path / "report.html")
    ssal("init", features)
    (tmp_path / "labels.html").write_text("id,label\n")
    for out in (tmp_path / "labels.html", ssal.project / "journal.jsonl", tmp_path):
        assert str(out) in ssal.fails("report", "--out", out)
    assert (tmp_path / "labels.html").read_text() == "id,label\n"
