"""`evaluate --audit`, and the scores that follow from it."""

import json
import shutil

import numpy as np
import pytest
from photo_support import answer, label_by_folder
from photo_support import start as start_on_photos
from photo_support import truth as folders_of
from support import ROOT, make_photos, python

from ssal_cli.project.audits import AuditDrawn
from ssal_cli.project.store import Project
from ssal_cli.workspace.audits import Audited, unaudited

SIZES = {"common": 900, "few": 70, "rare": 30}
TRUTH = np.repeat(list(SIZES), list(SIZES.values()))


def start(ssal, folder, points, truth, labeled):
    np.savez(folder / "pool.npz", embeddings=points.astype(np.float32))
    ssal("init", folder / "pool.npz")
    give(ssal, folder, labeled, truth)
    ssal("train")


def give(ssal, folder, ids, truth=TRUTH):
    ssal("label", answer(folder, {image: truth[image] for image in ids}))


@pytest.fixture
def skewed(ssal, tmp_path):
    rng = np.random.default_rng(0)
    points = rng.normal(size=(3, 32))[np.unique(TRUTH, return_inverse=True)[1]] + 0.15 * rng.normal(
        size=(1000, 32)
    )
    start(ssal, tmp_path, points, TRUTH, [*range(42), *range(900, 904), *range(970, 974)])


def test_an_audit_sees_the_rare_classes_and_counts_them(ssal, skewed, tmp_path):
    ids = ssal("evaluate", "--audit", 90)["ids"]
    assert (TRUTH[ids] == "rare").sum() >= 10
    give(ssal, tmp_path, ids)
    # Labels that hunt a class afterwards are of images that the audit has counted already.
    give(ssal, tmp_path, sorted(set(range(904, 970)) - set(ids))[:40])
    ssal("train")
    result = ssal("evaluate", "--wanted", 0.85)
    for name, size in SIZES.items():
        scores = result["per_class"][name]
        assert scores["count"]["interval"][0] <= size <= scores["count"]["interval"][1]
        assert scores["count"]["estimate"] == pytest.approx(size, abs=20)
        assert scores["recall"]["images"] == (TRUTH[ids] == name).sum() and scores["precision"]["images"]
    assert [gain["labeled"] for gain in result["gains"]] == [50]
    found = {each["accuracy"]: each for each in result["thresholds"]}
    assert found[0.85]["confidence"] and found[0.99]["too_few"]
    assert "85% right: from a confidence of" in ssal.run("evaluate", "--wanted", 0.85)[1]
    assert "wanted" in ssal.fails("evaluate", "--wanted", 95)

    program = (
        "import sys, ssal_cli.api as api; api.Project(sys.argv[1]).evaluate(); print('torch' in sys.modules)"
    )
    assert python("-c", program, ssal.project).stdout.strip() == "False"


def test_a_half_labelled_audit_takes_no_score_away(ssal, skewed, tmp_path):
    give(ssal, tmp_path, ssal("evaluate", "--audit", 30)["ids"])
    first = ssal("evaluate")
    second = ssal("evaluate", "--audit", 40)["ids"]
    waiting = ssal("evaluate")
    assert (waiting["interval"], waiting["unanswered"]) == (first["interval"], 40)
    give(ssal, tmp_path, second[:15])
    assert [ssal("evaluate")[key] for key in ("scored", "unanswered")] == [45, 25]
    assert set(ssal("evaluate", "--audit", 1000 - 50 - 45, "--replace")["ids"]) >= set(second[15:])


def test_an_audit_and_a_batch_never_replace_each_other_unasked(ssal, skewed):
    ssal("select", "--budget", 5)
    assert "A batch is waiting for 5" in ssal.fails("evaluate", "--audit", 7)
    ssal("evaluate", "--audit", 7, "--replace")
    assert "An audit is waiting for 7" in ssal.fails("evaluate", "--audit", 7)
    assert "--replace" in ssal.fails("select", "--budget", 5)


def test_images_that_came_later_are_spoken_for_by_later_audits_alone(ssal, skewed, tmp_path):
    project = Project(ssal.project)
    for ids, last_id in ((range(100, 150), 499), (range(480, 520), 999)):
        with project.writing():
            project.commit(AuditDrawn(ids=list(ids), file="batch.csv", last_id=last_id))
        give(ssal, tmp_path, ids)
        project.refresh()
        assert unaudited(project) == 999 - last_id
    audited = Audited(project)
    assert audited.sample.weights[audited.ids > 499] == pytest.approx((1000 - 50 - 50) / 40)


def test_a_uniform_audit_of_format_1_still_scores(ssal, tmp_path):
    stored = shutil.copytree(ROOT / "tests/stored/format-1-photos/project", ssal.project)
    lines = [json.loads(line) for line in (stored / "journal.jsonl").read_text().splitlines()]
    assert any(line["event"] == "audit" and "chances" not in line for line in lines)
    audited = Audited(Project(stored))
    assert len(audited.ids) == len(Project(stored).state.audit_labels) and np.ptp(audited.sample.weights) == 0


def test_bursts_flatter_the_pool_but_not_the_score_for_new_images(ssal, tmp_path):
    """The class cannot be told from an unseen burst, so the model is right only by remembering."""
    rng, bursts = np.random.default_rng(0), np.repeat(np.arange(100), 8)
    truth = np.array(["a", "b"])[bursts % 2]
    points = rng.normal(size=(100, 128))[bursts] + 0.15 * rng.normal(size=(800, 128))
    start(ssal, tmp_path, points, truth, range(0, 480, 8))
    ids = ssal("evaluate", "--audit", 200)["ids"]
    give(ssal, tmp_path, ids, truth)
    result = ssal("evaluate")
    new, unseen = result["new_images"], bursts[ids][bursts[ids] >= 60]
    assert (new["like_training"], new["bursts"]) == (200 - len(unseen), len(set(unseen)))
    assert new["accuracy"]["interval"][0] < 0.5 < result["interval"][0]


def test_labels_given_to_held_out_images_stand_only_for_themselves(ssal, photos, tmp_path):
    make_photos(photos / "south", 10, seed=1)
    start_on_photos(ssal, photos, "--hold-out", "south", train=True)
    given = sorted(Project(ssal.project).state.held)[:6]
    give(ssal, tmp_path, given, folders_of(ssal))
    assert ssal("evaluate")["scored"] == 6
    ssal("evaluate", "--audit", 6)
    label_by_folder(ssal, tmp_path)
    audited = Audited(Project(ssal.project))
    weights = audited.sample.weights
    assert weights[np.isin(audited.ids, given)].tolist() == [1] * 6 and weights.sum() == pytest.approx(30)
