"""A goal on the command line, and the sorted folders."""

import csv
from pathlib import Path

import numpy as np
import pytest
from support import TINY, make_features, make_photos, python

from ssal_cli.commands import predict
from ssal_cli.project.store import Project
from ssal_cli.workspace.saved import suggestions


def rows_of(file):
    with Path(file).open(encoding="utf-8-sig") as lines:
        return list(csv.DictReader(lines))


def predicted(ssal, tmp_path):
    return {row["id"]: row["label"] for row in rows_of(ssal("predict", "--out", tmp_path / "all.csv")["out"])}


@pytest.fixture
def simulation(ssal, tmp_path):
    ssal("init", make_features(tmp_path / "features.npz", count=600, noise=1.2), "--per-class", 0)
    return ssal


@pytest.mark.parametrize("text", ["95", "0", "1.01", "nan", "inf", "sNaN", "1e999999999", "most", "%", ""])
def test_a_goal_is_a_share(simulation, text):
    assert "such as 0.95" in simulation.fails("goal", text)


def test_a_goal_can_be_set_shown_and_given_up(simulation):
    assert "no goal yet" in simulation.fails("goal")
    assert "--rounds" in simulation.fails("run", "--budget", 10)
    assert simulation("goal", "99.9%")["pool_accuracy"]["goal"] == 0.999
    shown = simulation("goal")
    assert shown["pool_accuracy"] == simulation("status")["pool_accuracy"] and shown["next"] == "ssal label"
    assert (shown["pool_accuracy"]["lower"], shown["pool_accuracy"]["answers_left"]) == (0, None)
    assert "pool_accuracy" not in simulation("goal", "off")


def test_run_reaches_a_goal_that_further_training_keeps(simulation, tmp_path):
    simulation("goal", 0.9)
    result = simulation("run", "--budget", 20)
    shown, labels = result["pool_accuracy"], predicted(simulation, tmp_path)
    assert shown["reached"] and 0 < shown["checks"] < result["answers"] < 300
    assert np.mean([label == str(int(image) % 5) for image, label in labels.items()]) >= shown["lower"] >= 0.9
    assert "the goal is reached" in result["next"]

    simulation("train", "--ssl", "supervised", "--steps", 1)
    assert predicted(simulation, tmp_path) == labels
    assert simulation("status")["pool_accuracy"]["lower"] == shown["lower"]
    assert simulation("label")["added"] == 0
    assert simulation("run", "--budget", 20)["answers"] == result["answers"]
    simulation("train", "--ssl", "supervised", "--steps", 1)
    simulation("goal", "off")
    assert predicted(simulation, tmp_path) != labels


def test_label_alone_carries_a_simulation_to_its_goal(simulation):
    simulation("goal", 0.9)
    results = [simulation("label")]
    while results[-1]["next"] == "ssal label":
        results.append(simulation("label"))
    last = results[-1]
    assert last["pool_accuracy"]["reached"] and last["answers"] == sum(each["added"] for each in results)
    assert 0 <= last["signal"]["changed"] < 0.1 and last["signal"]["since_new_class"] > 20

    script = (
        "import sys; from ssal_cli.cli.app import main\ntry: main()\nfinally: print('torch' in sys.modules)"
    )
    lines = python("-c", script, "status", "--project", simulation.project).stdout.splitlines()
    assert "The goal of 90% is reached." in lines and lines[-1] == "False"


def test_a_person_with_label_files_reaches_a_goal(ssal, features, tmp_path):
    np.savez(tmp_path / "bare.npz", embeddings=np.load(features)["embeddings"])
    ssal("init", tmp_path / "bare.npz")
    step, strategies = ssal("goal", 0.9)["next"], []
    while step == "ssal select --budget N":
        batch = ssal("select", "--budget", 15, "--strategy", "coreset")
        strategies.append(batch["strategy"])
        if batch["strategy"] == "goal-check":
            assert not suggestions(Project(ssal.project), batch["ids"])
            assert ssal("select", "--budget", 15, "--replace")["ids"] == batch["ids"]
        (tmp_path / "a.csv").write_text("id,label\n" + "".join(f"{i},k{i % 5}\n" for i in batch["ids"]))
        step = ssal("label", tmp_path / "a.csv")["next"]
        step = ssal("train")["next"] if step == "ssal train" else step
    assert "the goal is reached" in step and (strategies[0], strategies[-1]) == ("coreset", "goal-check")

    next(ssal.project.glob("rounds/*/fixed-*.h5")).write_bytes(b"damaged")
    assert "--restart" in ssal.fails("status", status=1)
    assert not ssal("goal", "--restart")["pool_accuracy"]["reached"]


def test_the_sorted_folders_hold_what_predict_says(ssal, tmp_path):
    photos = make_photos(tmp_path / "photos", per_class=50)
    ssal("init", photos)
    ssal("goal", 0.8)
    while not ssal("status")["pool_accuracy"]["reached"]:
        batch = rows_of(ssal("select", "--budget", 15, "--strategy", "random", *TINY)["batch"])
        answers = "".join(f"{row['id']},{Path(row['path']).parent}\n" for row in batch)
        (tmp_path / "a.csv").write_text("id,label\n" + answers)
        ssal("label", tmp_path / "a.csv")
        given = ssal("train", *TINY, "--tune", "head")["labeled"]

    result = ssal("export", "--format", "folders", "--predicted", "--out", tmp_path / "sorted")
    assert result["pool_accuracy"]["reached"] and result["counts"]["given"] == given < 100
    index, labels = rows_of(tmp_path / "sorted/sorted.csv"), predicted(ssal, tmp_path)
    assert len(index) == len(list((tmp_path / "sorted").glob("*/*/*.png"))) == result["images"] == 150
    for row in index:
        kind, label, _ = Path(row["sorted_as"]).parts
        assert label == labels[row["id"]] and (kind == "given") == (row["source"] == "given")
        assert kind != "predicted" or float(row["confidence"]) >= 0.8
        assert (tmp_path / "sorted" / row["sorted_as"]).read_bytes() == (photos / row["path"]).read_bytes()

    ssal("export", "--format", "folders", "--predicted", "--links", "--out", tmp_path / "linked")
    assert all((tmp_path / "linked" / row["sorted_as"]).readlink() == photos / row["path"] for row in index)
    assert "not an empty folder" in ssal.fails(
        "export", "--format", "folders", "--predicted", "--out", photos
    )
    assert "--format folders" in ssal.fails("export", "--predicted", "--out", tmp_path / "model")

    added = ssal("add", make_photos(tmp_path / "more", seed=1))["pool_accuracy"]
    assert added["answers_left"] < 40, "new checks cost less than answering the 60 new images"
    assert not added["reached"] and added["lower"] == pytest.approx(
        result["pool_accuracy"]["lower"] * 150 / 210
    )


def test_doubtful_and_foreign_images_lie_apart(ssal, photos, tmp_path, monkeypatch):
    ssal("init", photos, "--classes", "given,a/b,other")
    cases = {
        "given/other": ("other", 1.0, "given", 0.9),
        "predicted/given": ("given", 0.8, "predicted", 0.1),
        "doubtful/a%2Fb": ("a/b", 0.79, "predicted", 0.1),
        "foreign/a%2Fb": ("a/b", 0.3, "predicted", 0.6),
        "foreign/other": ("other", 0.9, "predicted", 0.0),
    }
    rows = [predict.Row(image, "", *case[:3], "", "", case[3]) for image, case in enumerate(cases.values())]
    monkeypatch.setattr(predict, "own_rows", lambda project: rows)
    out = tmp_path / "sorted"
    counts = ssal("export", "--format", "folders", "--predicted", "--out", out)["counts"]
    assert counts == {"given": 1, "predicted": 1, "doubtful": 1, "foreign": 2}
    files = sorted(out.glob("*/*/*"), key=lambda file: file.name)
    assert [file.parent.relative_to(out).as_posix() for file in files] == list(cases)
    assert "sorted" in ssal.fails("label", out)
